"""Serves the page, and counts visits in a file."""

import os
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

VISITS = Path("visits.txt")


class Handler(SimpleHTTPRequestHandler):
    def do_POST(self) -> None:
        time.sleep(0.3)
        with VISITS.open("a") as visits:
            visits.write("x")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(len(VISITS.read_text())).encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
