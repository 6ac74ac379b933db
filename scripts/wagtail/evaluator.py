"""A scripted evaluator for spec.md, which speaks Anthropic Messages. It prints its URL, and logs to stderr."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from checks import CHECKS, MAKE_PICTURE

Call = tuple[str, dict[str, Any]]

CALLS: list[Call] = []
for criterion, actions in CHECKS.items():
    # Each check resets /tmp.
    if any(action["do"] == "upload" for action in actions):
        CALLS.append(("bash", {"command": MAKE_PICTURE}))
    CALLS.append(("check", {"criterion": criterion, "steps": [{"browser": actions}]}))
CALLS.append(("submit", {"summary": "Scripted."}))


class Evaluator(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(200, "application/json", "{}")

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        results = [block for block in messages[-1]["content"] if block["type"] == "tool_result"]
        turn = sum(message["role"] == "assistant" for message in messages)
        if turn >= len(CALLS) or any(result.get("is_error") for result in results):
            print(*(part.get("text", "") for result in results for part in result["content"]), file=sys.stderr)
            error = {"type": "invalid_request_error", "message": f"call {turn} of the script failed"}
            self.answer(400, "application/json", json.dumps({"type": "error", "error": error}))
        else:
            self.answer(200, "text/event-stream", stream(turn, CALLS[turn]))

    def answer(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        pass


def stream(turn: int, call: Call) -> str:
    name, arguments = call
    block = {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    events: list[dict[str, Any]] = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 2000, "output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Evaluator)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
