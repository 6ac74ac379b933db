"""Has Harbor run the adapter with scripted models, and validates trajectories with Harbor's own model.

Usage: check.py SCRATCH_FOLDER
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harbor.utils.trajectory_validator import TrajectoryValidator

KEY = "sk-marker-0123456789abcdef"
SOLVER, IDLER, SLEEPER = "claude-opus-5-5", "claude-sonnet-5-5", "claude-haiku-5-5"
TASKS = Path(__file__).parent / "tasks"
SOLUTIONS = {
    "seen.txt": ("bash", {"command": "env >seen.txt"}),
    "Mend it": ("edit_file", {"path": "add.sh", "old": " - ", "new": " + "}),
    "port 8123": ("bash", {"command": "python3 -m http.server 8123", "background": True}),
}


class ScriptedModel(BaseHTTPRequestHandler):
    """Anthropic Messages. SOLVER makes the one call that solves its task, IDLER only submits, and SLEEPER hangs."""

    def do_GET(self):
        self.answer("application/json", "{}")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        messages = request["messages"]
        name, arguments = "submit", {"summary": "Done."}
        if request["model"] == SOLVER and len(messages) == 1:
            name, arguments = next(call for sign, call in SOLUTIONS.items() if sign in json.dumps(messages))
        if request["model"] == SLEEPER:
            name, arguments = "bash", {"command": "sleep 1000", "timeout": 1800}
        call = {"type": "tool_use", "id": f"toolu_{len(messages)}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        events = [
            {"type": "message_start", "message": {"usage": {"input_tokens": 2000, "output_tokens": 0}}},
            {"type": "content_block_start", "index": 0, "content_block": call},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        ]
        self.answer("text/event-stream", "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in events))

    def answer(self, kind, body):
        self.send_response(200 if self.headers["x-api-key"] == KEY else 401)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def validate(path):
    validator = TrajectoryValidator()
    assert validator.validate(path), (path, validator.get_errors())
    assert KEY not in path.read_text(), path
    return json.loads(path.read_text())


def run_harbor(scratch, model, tasks, *more):
    command = ["harbor", "run", "--path", tasks, "--agent", "triyoke_harbor:Triyoke", "--model", f"anthropic/{model}"]
    options = ["--agent-kwarg", "max_usd=5", "--jobs-dir", scratch, "--job-name", model, "--n-concurrent", "2"]
    subprocess.run([*command, *options, "--quiet", *more], check=True)
    return sorted((scratch / model).glob("*/result.json"))


def check_adapter(scratch, model, reward, turns):
    trials = run_harbor(scratch, model, TASKS)
    assert len(trials) == len(SOLUTIONS), trials
    for path in trials:
        result = json.loads(path.read_text())
        assert result["exception_info"] is None, result["exception_info"]
        assert result["verifier_result"]["rewards"] == {"reward": reward}, (path, result["verifier_result"])
        trajectory, usage = validate(path.parent / "agent/trajectory.json"), result["agent_result"]
        assert sum(step["source"] == "agent" for step in trajectory["steps"]) == turns
        assert usage["n_input_tokens"] == trajectory["final_metrics"]["total_prompt_tokens"] == 2000 * turns
        assert usage["cost_usd"] == trajectory["final_metrics"]["total_cost_usd"] > 0
        print(f"{model} (scripted) on {result['task_name']}: reward {reward}, valid trajectory")


def check_timeout(scratch):
    [path] = run_harbor(scratch, SLEEPER, TASKS / "mend", "--agent-timeout-multiplier", "0.07")
    result, trajectory = json.loads(path.read_text()), validate(path.parent / "agent/trajectory.json")
    assert result["exception_info"]["exception_type"] == "AgentTimeoutError", result["exception_info"]
    assert result["agent_result"]["n_input_tokens"] == trajectory["final_metrics"]["total_prompt_tokens"] == 2000
    print("after a timeout: usage reported, valid trajectory")


def check_export(scratch):
    run = json.loads(subprocess.check_output(["triyoke", "demo", "--json", "--out", scratch / "demo"]))
    out = scratch / "export"
    subprocess.run(["triyoke", "export", run["id"], "--format", "atif", "--out", out], check=True)
    root = validate(out / "trajectory.json")
    references = [step["observation"]["results"][0]["subagent_trajectory_ref"][0] for step in root["steps"][1:]]
    parts = [validate(out / reference["trajectory_path"]) for reference in references]
    assert sum(step["source"] == "agent" for part in parts for step in part["steps"]) == run["turns"]
    images = list((out / "images").iterdir())
    assert images
    print(f"the demo's export: {len(parts)} valid conversations, {run['turns']} turns, {len(images)} images")


def main():
    scratch = Path(sys.argv[1])
    server = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(ANTHROPIC_BASE_URL=f"http://127.0.0.1:{server.server_port}", ANTHROPIC_API_KEY=KEY)
    # Each takes one turn more than it has to say, because the checklist answers its first submit.
    check_adapter(scratch, SOLVER, reward=1, turns=3)
    check_adapter(scratch, IDLER, reward=0, turns=2)
    check_timeout(scratch)
    check_export(scratch)


if __name__ == "__main__":
    main()
