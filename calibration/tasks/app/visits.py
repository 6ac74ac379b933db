"""The server, with a session cookie that views read and set through `visit.token`."""

import os
import threading
from http.cookies import SimpleCookie
from http.server import ThreadingHTTPServer

from web import Handler

PORT = int(os.environ.get("PORT", "8000"))
visit = threading.local()


class CookieHandler(Handler):
    sent_token = ""

    def parse_request(self) -> bool:
        visit.token = ""
        if not super().parse_request():
            return False
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("session")
        visit.token = self.sent_token = cookie.value if cookie else ""
        return True

    def end_headers(self) -> None:
        if visit.token != self.sent_token:
            self.send_header("Set-Cookie", f"session={visit.token}; Path=/; HttpOnly; SameSite=Lax")
        super().end_headers()


def serve() -> None:
    ThreadingHTTPServer(("127.0.0.1", PORT), CookieHandler).serve_forever()
