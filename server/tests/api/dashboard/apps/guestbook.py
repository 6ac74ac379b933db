"""A guest book that echoes over a WebSocket, and shows the headers that it is sent."""

import base64
import hashlib
import json
import os
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = """<!doctype html><h1>{title}</h1><p>Signed: {names}.</p><p id=echo></p>
<form method=post><input name=name aria-label=Name><button>Sign</button></form>
<script>
  const socket = new WebSocket(location.origin.replace("http", "ws") + "/echo");
  socket.onopen = () => socket.send("hello");
  socket.onmessage = ({{ data }}) => echo.textContent = "Echo: " + data;
  socket.onclose = () => echo.textContent = "Closed";
</script>"""
IS_STRICT = "STRICT" in os.environ
names: list[str] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status: int, headers: dict[str, str], body: str = "") -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        if status != 101:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        if IS_STRICT and self.headers["Host"] != "localhost:8000":
            self.answer(400, {})
        elif self.path == "/echo":
            self.echo()
        elif self.path == "/headers":
            self.answer(200, {}, json.dumps({name.lower(): value for name, value in self.headers.items()}))
        else:
            page = PAGE.format(title=os.environ["TITLE"], names=", ".join(names))
            self.answer(200, {"Content-Type": "text/html"}, page)

    def do_POST(self) -> None:
        names.append(self.rfile.read(int(self.headers["Content-Length"])).decode().removeprefix("name="))
        self.answer(303, {"Location": "http://localhost:8000/", "Set-Cookie": "guest=1; Domain=localhost"})

    def echo(self) -> None:
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.answer(101, {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept})
        self.close_connection = True
        while (head := self.rfile.read(6)) and head[0] == 0x81:
            text = bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(self.rfile.read(head[1] & 127)))
            self.wfile.write(bytes([0x81, len(text)]) + text)


server = ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
if IS_STRICT:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate.pem", "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
