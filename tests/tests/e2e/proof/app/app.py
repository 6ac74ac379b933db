"""A list of notes, with a JSON API and a summary by a model."""

import json
import os
import urllib.request
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NOTES = Path("notes.json")


def summary(notes):
    question = {"model": "any", "max_tokens": 50, "messages": [{"role": "user", "content": " ".join(notes)}]}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    with urllib.request.urlopen(url, json.dumps(question).encode()) as reply:
        return json.load(reply)["content"][-1]["text"]


class Notes(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/notes":
            self.answer(self.notes())
        else:
            super().do_GET()

    def do_POST(self):
        if self.path == "/summary":
            self.answer(summary(self.notes()))
        else:
            NOTES.write_bytes(self.rfile.read(int(self.headers["content-length"])))
            self.answer(self.notes())

    def notes(self):
        return json.loads(NOTES.read_text()) if NOTES.exists() else []

    def answer(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Notes).serve_forever()
