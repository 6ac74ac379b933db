"""Serves one page over TLS, to those who give an HTTP login."""

import base64
import os
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOGIN = "Basic " + base64.b64encode(b"ann:p@ss").decode()
PAGE = b"""<p id=log></p>
<div contenteditable onkeydown="say('Pressed')" onkeyup="say(`Let go of ${event.key}`)">Text</div>
<button onclick="navigator.geolocation.getCurrentPosition(found, () => say('Lost'))">Locate</button>
<script>
  const say = (text) => log.append(`${text}; `);
  const found = ({ coords }) => say(`At ${coords.latitude}`);
</script>"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        is_known = self.headers["Authorization"] == LOGIN
        self.send_response(200 if is_known else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="staff"')
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE if is_known else b"Who is there")


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("certificate.pem", "key.pem")
server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
