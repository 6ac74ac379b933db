"""Private notes. The first part of a path names the fault that the app has there, if any."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

# For each fault, the owner and the text of its only note.
NOTES: dict[str, tuple[str, str]] = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        fault, _, page = self.path[1:].partition("/")
        owner, text = NOTES.get(fault, ("", ""))
        user = self.headers["Cookie"]
        if page == "notes/1":
            may_read = user == owner or fault in ("open", "blog", "guest") or (user and fault == "read")
            self.answer(200 if may_read else 404, form("text", "") + text if may_read else "")
        elif page == "notes":
            self.answer(200, form("text", "") + (text if user == owner else ""))
        else:
            kind = "text" if fault == "guest" else "password"
            self.answer(200, form("key", kind) + (text if fault == "blog" else ""))

    def do_POST(self) -> None:
        fault, _, page = self.path[1:].partition("/")
        fields = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        user = self.headers["Cookie"]
        self.send_response(303)
        if "key" in fields:
            self.send_header("Set-Cookie", f"user={fields['key'][0]}; Path=/; HttpOnly")
        elif user and page == "notes":
            NOTES[fault] = (user, fields["text"][0])
        elif user and (user == NOTES[fault][0] or fault == "write"):
            NOTES[fault] = (NOTES[fault][0], fields["text"][0])
        self.send_header("Location", f"/{fault}/notes" + ("" if "key" in fields else "/1"))
        self.end_headers()

    def answer(self, status: int, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body.encode())


def form(name: str, kind: str) -> str:
    return f"<form method=post><input aria-label={name} name={name} type='{kind}'></form>"


ThreadingHTTPServer(("127.0.0.1", 8002), Handler).serve_forever()
