"""Triyoke's generator as a Harbor agent.

The `triyoke` command runs beside Harbor and holds the model key. Only its daemon enters the task's container.
"""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.options import AgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.environments.docker.docker import DockerEnvironment
from harbor.models.agent.context import AgentContext

# Above this, the exit code means that the task was not given a fair attempt.
LAST_ORDINARY_EXIT = 1


class Options(AgentOptions):
    """What `--agent-kwarg` may set."""

    job: str | None = None
    max_usd: str | None = None
    max_time: str | None = None


class Triyoke(BaseAgent):
    capabilities = AgentCapabilities(atif=True)
    options_model = Options

    @staticmethod
    def name() -> str:
        return "triyoke"

    def version(self) -> str:
        return subprocess.check_output([program(), "--version"], text=True).split()[-1]

    async def setup(self, environment: BaseEnvironment) -> None:
        if not isinstance(environment, DockerEnvironment):
            raise TypeError("Triyoke reaches a task through Docker; use --env docker")

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        flags = {
            "container": await container_of(environment),
            "user": environment.default_user,
            "workdir": environment.task_env_config.workdir,
            "model": self.model_name,
            "file": self.options.job,
            "max-usd": self.options.max_usd,
            "max-time": self.options.max_time,
        }
        given = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        # The container can write to the folder for logs, so the trajectory is made beside it and then renamed.
        with tempfile.TemporaryDirectory(dir=self.logs_dir.parent) as stage:
            process = await self.start([*given, f"--out={stage}", "--", instruction])
            output = asyncio.ensure_future(process.communicate())
            try:
                await asyncio.shield(output)
            finally:
                # When Harbor's time is up, the command still reports what it has done and spent.
                with contextlib.suppress(ProcessLookupError):
                    process.terminate()
                run = json.loads((await output)[0] or "{}")
                report(run, context)
                for entry in Path(stage).iterdir():
                    entry.replace(self.logs_dir / entry.name)
        if process.returncode not in range(LAST_ORDINARY_EXIT + 1) or run.get("paused_for") == "blocked":
            raise RuntimeError(f"triyoke could not work: {run.get('error') or run.get('reason') or 'see triyoke.log'}")

    async def start(self, arguments: list[str]) -> asyncio.subprocess.Process:
        with (self.logs_dir / "triyoke.log").open("xb") as log:
            command = [program(), "terminal", "--json", *arguments]
            env = os.environ | self.extra_env
            return await asyncio.create_subprocess_exec(*command, env=env, stdout=subprocess.PIPE, stderr=log)


def program() -> str:
    found = shutil.which("triyoke")
    if found is None:
        raise FileNotFoundError("the triyoke command is not on PATH; install it on the machine that runs Harbor")
    return found


async def container_of(environment: DockerEnvironment) -> str:
    # Harbor has no public way to ask this.
    listed = await environment._run_docker_compose_command(["ps", "--quiet", "main"])
    return listed.stdout.split()[-1]


def report(run: dict[str, Any], context: AgentContext) -> None:
    if tokens := run.get("tokens"):
        context.n_input_tokens = tokens["input"] + tokens["cache_read"] + tokens["cache_write"]
        context.n_cache_tokens = tokens["cache_read"]
        context.n_output_tokens = tokens["output"]
        context.cost_usd = run["cost_usd"]
        context.metadata = {key: run[key] for key in ("id", "status", "reason", "turns")}
