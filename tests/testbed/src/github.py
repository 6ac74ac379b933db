"""A mock of the part of GitHub's API that Triyoke uses, for one bare repository.

    python github.py REPOSITORY_FOLDER TOKEN APP_KEY_FILE

Every request and every reply is checked against GitHub's published types, which githubkit holds. What breaks them is
listed in the `faults` of `GET /_mock`. A test changes the mock with `POST /_mock`.
"""

import inspect
import json
import re
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from githubkit_schemas.v2022_11_28 import models
from githubkit_schemas.v2022_11_28.rest.pulls import PullsClient

Json = dict[str, Any]
FOLDER, TOKEN, KEY_FILE = sys.argv[1:]
APP_ID = "4242"
REPOSITORY_ID = 7
SAMPLES = {"integer": 1, "number": 1, "boolean": False, "array": [], "null": None, "string": "x"}

state: Json = {
    "name": "private/app",
    "writers": [],
    # Each is {"route": "POST /pulls", "status", "message"}, perhaps with "headers", or "late" to fail after the work.
    "failures": [],
    "pulls": [],
    "statuses": [],
    "comments": [],
    "calls": [],
    "faults": [],
}


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: Json | None = None) -> None:
        self.reply = (status, typed("BasicError", {"message": message}), headers or {})


@cache
def schema_of(model: str) -> Json:
    return getattr(models, model).model_json_schema()


def filled(schema: Json, definitions: Json, given: Any) -> Any:
    """`given`, with a sample for each required field that it leaves out. It may have no unknown field."""
    if "$ref" in schema:
        return filled(definitions[schema["$ref"].rpartition("/")[2]], definitions, given)
    if "anyOf" in schema:
        choices = [it for it in schema["anyOf"] if it.get("const") != "<UNSET>"]
        is_nullable = {"type": "null"} in choices
        return None if given is None and is_nullable else filled(choices[0], definitions, given)
    if "properties" in schema:
        given = given or {}
        names = {*schema.get("required", []), *given}
        return {name: filled(schema["properties"][name], definitions, given.get(name)) for name in names}
    if given is not None:
        return given
    if schema.get("format") == "date-time":
        return "2026-01-01T00:00:00Z"
    return schema.get("const") or schema.get("enum", [SAMPLES.get(schema.get("type", ""), {})])[0]


def typed(model: str, given: Json) -> Json:
    schema = schema_of(model)
    value = filled(schema, schema.get("$defs", {}), given)
    getattr(models, model).model_validate_json(json.dumps(value), strict=True)
    return value


def accepted(model: str, body: bytes) -> Json:
    getattr(models, model).model_validate_json(body, strict=True)
    value = json.loads(body)
    assert value.keys() <= schema_of(model)["properties"].keys(), f"unknown keys in {value}"
    return value


def git(*arguments: str) -> str:
    return subprocess.run(["git", "-C", FOLDER, *arguments], check=False, capture_output=True, text=True).stdout.strip()


def tip(branch: str) -> str:
    return git("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}")


def shown(model: str, pull: Json) -> Json:
    """GitHub keeps a ref on an open pull request's last commit."""
    if pull["state"] == "open" and not pull.get("fork"):
        git("update-ref", f"refs/pull/{pull['number']}/head", tip(pull["head"]))
    fields = {key: pull.get(key) for key in ["number", "state", "title", "body", "html_url", "merge_commit_sha"]}
    return typed(
        model,
        {
            **fields,
            "merged_at": "2026-01-01T00:00:00Z" if pull.get("merge_commit_sha") else None,
            "head": {"ref": pull["head"], "repo": {"id": pull.get("fork", REPOSITORY_ID)}},
            "base": {"ref": pull["base"], "repo": {"id": REPOSITORY_ID}},
        },
    )


def add_pull(pull: Json) -> Json:
    number = len(state["pulls"]) + 1
    pull = {"number": number, "state": "open", "html_url": f"https://github.test/pull/{number}", **pull}
    state["pulls"].append(pull)
    return pull


def open_pull(body: bytes) -> Json:
    new = accepted("ReposOwnerRepoPullsPostBody", body)
    if not tip(new["head"]) or not tip(new["base"]):
        raise Refusal(422, "Validation Failed")
    if any(it["head"] == new["head"] and it["state"] == "open" and not it.get("fork") for it in state["pulls"]):
        raise Refusal(422, "A pull request already exists")
    return shown("PullRequest", add_pull(new))


def check_app(bearer: str) -> None:
    key: Any = load_pem_private_key(Path(KEY_FILE).read_bytes(), None)
    try:
        claims = jwt.decode(bearer, key.public_key(), ["RS256"], issuer=APP_ID, options={"require": ["iat", "exp"]})
    except jwt.InvalidTokenError:
        raise Refusal(401, f"A JSON web token could not be decoded: {bearer}") from None
    assert claims["exp"] <= time.time() + 600, "the token lasts over ten minutes"


def serve(route: str, query: Json, bearer: str, body: bytes) -> tuple[int, Any]:
    """`route` is the method and the path, less the repository's part."""
    if route == "GET /installation":
        check_app(bearer)
        return 200, typed("Installation", {"id": 9})
    if route == "POST /app/installations/9/access_tokens":
        check_app(bearer)
        accepted("AppInstallationsInstallationIdAccessTokensPostBody", body)
        end = datetime.now(UTC) + timedelta(hours=1)
        return 201, typed("InstallationToken", {"token": TOKEN, "expires_at": f"{end:%Y-%m-%dT%H:%M:%SZ}"})
    if bearer != TOKEN:
        raise Refusal(401, "Bad credentials")
    if route == "GET ":
        owner, name = state["name"].split("/")
        facts = {"id": REPOSITORY_ID, "name": name, "owner": {"login": owner}, "default_branch": "main"}
        return 200, typed("FullRepository", facts)
    if (found := re.fullmatch("GET /branches/(.+)", route)) and tip(unquote(found[1])):
        return 200, typed("BranchWithProtection", {"name": unquote(found[1])})
    if route == "GET /pulls":
        assert query.keys() <= inspect.signature(PullsClient.list).parameters.keys(), f"unknown keys in {query}"
        assert query["head"].startswith(state["name"].split("/")[0] + ":"), f"another owner in {query}"
        # The filter is not applied, as happens on GitHub when it cannot read one.
        return 200, [shown("PullRequestSimple", pull) for pull in reversed(state["pulls"])]
    if route == "POST /pulls":
        return 201, open_pull(body)
    if found := re.fullmatch(r"PATCH /pulls/(\d+)", route):
        pull = state["pulls"][int(found[1]) - 1]
        pull.update(accepted("ReposOwnerRepoPullsPullNumberPatchBody", body))
        return 200, shown("PullRequest", pull)
    if found := re.fullmatch("POST /statuses/([0-9a-f]{40})", route):
        status = accepted("ReposOwnerRepoStatusesShaPostBody", body)
        assert len(status["description"]) <= 140 and git("cat-file", "-t", found[1]) == "commit", status
        state["statuses"].append({"sha": found[1], **status})
        return 201, typed("Status", status)
    if found := re.fullmatch("GET /collaborators/(.+)/permission", route):
        permission = "write" if found[1] in state["writers"] else "read"
        return 200, typed("RepositoryCollaboratorPermission", {"permission": permission})
    if re.fullmatch(r"POST /issues/\d+/comments", route):
        comment = accepted("ReposOwnerRepoIssuesIssueNumberCommentsPostBody", body)
        state["comments"].append(comment["body"])
        return 201, typed("IssueComment", comment)
    raise Refusal(404, "Not Found")


def comment_event(comment: Json) -> Json:
    pull = state["pulls"][comment.pop("pull") - 1]
    issue = {"number": pull["number"], "body": pull["body"], "pull_request": {"html_url": pull["html_url"]}}
    return typed("WebhookIssueCommentCreated", {"issue": issue, "comment": comment})


def control(orders: Json) -> Json:
    if "comment" in orders:
        return comment_event(orders["comment"])
    for pull in orders.pop("add_pulls", []):
        add_pull(pull)
    if change := orders.pop("change_pull", None):
        pull = state["pulls"][change["number"] - 1]
        shown("PullRequest", pull)
        pull.update(change)
    state.update(orders)
    return state


class Handler(BaseHTTPRequestHandler):
    def answer(self) -> tuple[int, Any, Json]:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/_mock":
            return 200, control(json.loads(body or "{}")), {}
        url = urlsplit(self.path.removeprefix("/api/v3"))
        path = url.path.removeprefix(f"/repositories/{REPOSITORY_ID}")
        if found := re.fullmatch("/repos/([^/]+/[^/]+)(.*)", path):
            path = found[2]
            if found[1] != state["name"]:
                moved = f"//{self.headers['host']}/api/v3/repositories/{REPOSITORY_ID}{path}?{url.query}"
                raise Refusal(301 if self.command == "GET" else 307, "Moved Permanently", {"location": moved})
        route = f"{self.command} {path}"
        state["calls"].append({"route": route, "at": time.time()})
        failure = next((it for it in state["failures"] if route.startswith(it["route"])), None)
        if failure is None or failure.get("late"):
            bearer = self.headers["authorization"].removeprefix("Bearer ")
            status, value = serve(route, dict(parse_qsl(url.query)), bearer, body)
        if failure is None:
            return status, value, {}
        state["failures"].remove(failure)
        raise Refusal(failure["status"], failure["message"], failure.get("headers"))

    def do_GET(self) -> None:
        try:
            status, value, headers = self.answer()
        except Refusal as refusal:
            status, value, headers = refusal.reply
        except (AssertionError, LookupError, ValueError) as fault:
            state["faults"].append(f"{self.command} {self.path}: {fault!r}")
            status, value, headers = 400, {"message": repr(fault)}, {}
        content = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"content-type": "application/json", "content-length": len(content), **headers}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_: Any) -> None:
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"127.0.0.1:{server.server_port}", flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
# Its input is closed when the test ends, however that happens.
sys.stdin.read()
