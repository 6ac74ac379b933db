"""A small web server: routes, static files, and one JSON file for the data."""

import copy
import json
import os
import re
import threading
from collections.abc import Callable
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
View = Callable[..., Any]

DATA = Path("data.json")
LOCK = threading.Lock()
ROUTES: list[tuple[str, str, View]] = []
SEED: Json = {}


class Refused(Exception):
    status = 400


class NotFound(Refused):
    status = 404


def route(method: str, pattern: str) -> Callable[[View], View]:
    """A view gets the data, the request's body and the pattern's groups. It returns JSON, or (media type, bytes)."""

    def register(view: View) -> View:
        ROUTES.append((method, pattern, view))
        return view

    return register


def find(items: list[Json], key: str) -> Json:
    for item in items:
        if str(item["id"]) == key:
            return item
    raise NotFound("There is no such item.")


def next_id(db: Json) -> int:
    db["last_id"] = db.get("last_id", 100) + 1
    return db["last_id"]


def call(view: View, body: Json, groups: tuple[str, ...]) -> Any:
    with LOCK:
        db = json.loads(DATA.read_text()) if DATA.exists() else copy.deepcopy(SEED)
        result = view(db, body, *groups)
        draft = DATA.with_suffix(".tmp")
        draft.write_text(json.dumps(db))
        draft.replace(DATA)
        return result


class Handler(SimpleHTTPRequestHandler):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args, directory="static")

    def dispatch(self) -> None:
        for method, pattern, view in ROUTES:
            match = re.fullmatch(pattern, self.path.split("?")[0])
            if match and method == self.command:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                try:
                    return self.answer(200, call(view, json.loads(body or "{}"), match.groups()))
                except Refused as refusal:
                    return self.answer(refusal.status, {"error": str(refusal)})
        return super().do_GET()

    def answer(self, status: int, result: Any) -> None:
        kind, content = result if isinstance(result, tuple) else ("application/json", json.dumps(result).encode())
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = dispatch


def serve(seed: Json) -> None:
    SEED.update(seed)
    ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8000"))), Handler).serve_forever()
