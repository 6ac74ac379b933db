"""Serves the workspace on two ports, with a few routes that are slow, endless or broken."""

import base64
import hashlib
import threading
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        route = self.path.split("?")[0]
        if route == "/slow":
            time.sleep(0.3)
            self.begin("text/plain")
            self.wfile.write(b"late answer")
        elif route == "/drip":
            self.begin("application/octet-stream")
            self.wfile.write(b"start " * 1000)
            time.sleep(5)
            self.wfile.write(b"the end")
        elif route == "/events":
            self.begin("text/event-stream")
            while True:
                self.wfile.write(b"data: tick\n\n")
                time.sleep(0.05)
        elif route == "/socket":
            self.answer_one_message()
        elif route == "/never":
            time.sleep(600)
        elif route == "/broken":
            self.send_error(500)
        else:
            super().do_GET()

    def do_POST(self) -> None:
        """Takes longer than any request but an upload is waited for."""
        body = self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(4)
        self.begin("text/plain")
        self.wfile.write(b"Stored " + body)

    def answer_one_message(self) -> None:
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n")
        self.wfile.write(b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n")
        self.rfile.read(1)
        time.sleep(0.3)
        self.wfile.write(b"\x81\x04pong")
        time.sleep(600)

    def begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not worth logging."""


threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", 8001), Handler).serve_forever).start()
ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
