"""Serves the page, and an API whose every answer is the whole week."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from habits import Habits

LONGEST_BODY = 4096
CHANGES: dict[str, Callable[[Habits, Any], None]] = {
    "/api/add": lambda habits, body: habits.add(str(body["name"])),
    "/api/remove": lambda habits, body: habits.remove(int(body["id"])),
    "/api/mark": lambda habits, body: habits.mark(int(body["id"]), int(body["ago"]), bool(body["done"])),
}


def open_habits() -> closing[Habits]:
    return closing(Habits("habits.db", datetime.now().astimezone().date()))


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/api/week":
            super().do_GET()
            return
        with open_habits() as habits:
            self.answer(200, habits.overview())

    def do_POST(self) -> None:
        if self.path not in CHANGES or self.headers.get_content_type() != "application/json":
            self.answer(404, {"error": "There is no such change."})
            return
        with open_habits() as habits:
            try:
                length = int(self.headers.get("Content-Length", 0))
                CHANGES[self.path](habits, json.loads(self.rfile.read(min(abs(length), LONGEST_BODY))))
                self.answer(200, habits.overview())
            except (KeyError, TypeError, ValueError) as error:
                self.answer(400, {"error": str(error)})

    def answer(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    address = ("127.0.0.1", int(os.environ.get("PORT", "8000")))
    ThreadingHTTPServer(address, partial(Handler, directory="static")).serve_forever()
