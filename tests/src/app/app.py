"""A page with a button for each file in features/. Clicking it shows what the file says."""

import html
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        buttons = "".join(
            f'<button value="{html.escape(path.read_text())}" onclick="out.textContent = value">{path.name}</button>'
            for path in sorted(Path("features").glob("*"))
        )
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(f"<title>Features</title><h1>Features</h1>{buttons}<p id=out></p>".encode())


HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Page).serve_forever()
