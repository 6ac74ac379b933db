"""Asks for an HTTP login, over TLS on one port."""

import base64
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOGIN = "Basic " + base64.b64encode(b"ann:p@ss").decode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        is_known = self.headers["Authorization"] == LOGIN
        self.send_response(200 if is_known else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="staff"')
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"Welcome" if is_known else b"Who is there")


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("certificate.pem", "key.pem")
secure = ThreadingHTTPServer(("127.0.0.1", 8003), Handler)
secure.socket = tls.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
threading.Thread(target=secure.serve_forever).start()
ThreadingHTTPServer(("127.0.0.1", 8002), Handler).serve_forever()
