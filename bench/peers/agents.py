"""Runs one peer's agent loop in the current folder, against ANTHROPIC_BASE_URL, until it is killed."""

import os
import sqlite3
import sys
from collections.abc import Callable

MODEL = "claude-opus-5-5"
TASK = "Run the commands."


def deep_agents(checkpointed: bool) -> None:
    from deepagents import create_deep_agent
    from deepagents.backends import LocalShellBackend

    saver = None
    if checkpointed:
        from langgraph.checkpoint.sqlite import SqliteSaver

        saver = SqliteSaver(sqlite3.connect("checkpoints.db", check_same_thread=False))
    backend = LocalShellBackend(root_dir=".", inherit_env=True)
    agent = create_deep_agent(model=f"anthropic:{MODEL}", backend=backend, checkpointer=saver, system_prompt=TASK)
    options = {"recursion_limit": 100_000, "configurable": {"thread_id": "1"}}
    agent.invoke({"messages": [{"role": "user", "content": TASK}]}, options)


def mini_swe_agent() -> None:
    # Otherwise LiteLLM looks on the internet for a newer list.
    os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.config import get_config_from_spec
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models import get_model

    config = get_config_from_spec("mini.yaml")
    model = get_model(f"anthropic/{MODEL}", config["model"] | {"cost_tracking": "ignore_errors"})
    templates = {name: config["agent"][name] for name in ("system_template", "instance_template")}
    DefaultAgent(model, LocalEnvironment(**config["environment"]), cost_limit=0, **templates).run(TASK)


PEERS: dict[str, Callable[[], None]] = {
    "deepagents": lambda: deep_agents(checkpointed=False),
    "deepagents with SQLite checkpoints": lambda: deep_agents(checkpointed=True),
    "mini-swe-agent": mini_swe_agent,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]]()
