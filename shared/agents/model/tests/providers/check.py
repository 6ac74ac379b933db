"""Checks the three clients against the vendors' SDK types and a real llama-server.

Arguments: the probe example, llama-server, and a GGUF model. scripts/check-providers supplies them.
"""

import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import ConfigDict, TypeAdapter, ValidationError

PROBE, SERVER, WEIGHTS = sys.argv[1:]
REQUEST_TYPES: dict[str, Any] = {
    "anthropic/claude-opus-5-5": MessageCreateParamsStreaming,
    "anthropic/claude-haiku-4-5": MessageCreateParamsStreaming,
    "openai/gpt-6.2-sol": ResponseCreateParamsStreaming,
    "gemini/any": CompletionCreateParamsStreaming,
    "llamacpp/any": CompletionCreateParamsStreaming,
}


def probe(command: str, model: str, port: int) -> str:
    url = f"http://127.0.0.1:{port}/v1"
    providers = ("anthropic", "openai", "gemini", "llamacpp")
    env = {f"{name.upper()}_API_KEY": "none" for name in providers}
    env["PROBE_SETTINGS"] = "\n".join(
        f"providers.{name}.base_url = '{url}'" for name in providers
    )
    return subprocess.check_output(
        [PROBE, command, model], env=env, text=True, timeout=600
    )


def forced(value: object) -> object:
    """Pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {key: forced(member) for key, member in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [forced(item) for item in value]
    return value


def validate(adapter: TypeAdapter[Any], body: str) -> None:
    """Validation drops unknown fields, so they show as a difference."""
    if forced(adapter.validate_python([json.loads(body)])) != [json.loads(body)]:
        raise KeyError(f"a field is unknown to the SDK in {body}")


def check_types(model: str, request_type: Any, port: int) -> None:
    adapter: TypeAdapter[Any] = TypeAdapter(
        list[request_type], config=ConfigDict(arbitrary_types_allowed=True)
    )
    body = probe("body", model, port)
    if model.startswith("gemini/"):
        # Google's own addition, which OpenAI's types do not know.
        body = re.sub(r',"extra_content":\{"google":\{[^}]*\}\}', "", body)
    validate(adapter, body)
    for right, wrong in (
        ('"role":"user"', '"role":"nobody"'),
        (r'"(tool_use_id|call_id|tool_call_id)"', '"ref"'),
    ):
        try:
            validate(adapter, re.sub(right, wrong, body))
        except (ValidationError, KeyError):
            continue
        raise AssertionError(f"the check lets {wrong} pass")
    print(f"ok  {model}: the request is a {request_type.__name__}")


def check_conversation(model: str, port: int) -> None:
    replies = [json.loads(line) for line in probe("talk", model, port).splitlines()]
    assert "Paris" in replies[0]["text"], replies
    assert [reply["stop"] for reply in replies] == [
        "finished",
        "finished",
        "truncated",
    ], replies
    assert all(
        reply["text"].strip() and reply["usage"]["output"] > 0 for reply in replies
    ), replies
    print(
        f"ok  {model}: {[(reply['text'], reply['stop'], reply['usage']) for reply in replies[::2]]}"
    )


def is_ready(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def llama_server() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --jinja --temp 0 -c 2048 -t 1 -np 1 -lv 1".split()
    with subprocess.Popen([SERVER, "-m", WEIGHTS, *options]) as server:
        try:
            deadline = time.monotonic() + 300
            while not is_ready(port):
                assert server.poll() is None and time.monotonic() < deadline, (
                    "llama-server did not start"
                )
                time.sleep(0.2)
            yield port
        finally:
            server.kill()


def main() -> None:
    with llama_server() as port:
        for model, request_type in REQUEST_TYPES.items():
            check_types(model, request_type, port)
        for provider in ("anthropic", "openai", "llamacpp"):
            check_conversation(f"{provider}/smol", port)


if __name__ == "__main__":
    main()
