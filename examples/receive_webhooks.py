"""Prints the webhooks whose signature is right, and answers others with 401.

    WEBHOOK_SECRET=whsec_... python receive_webhooks.py PORT
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        try:
            event = Webhook(os.environ["WEBHOOK_SECRET"]).verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_response(401)
        else:
            # An event can arrive twice. Before acting on one, check that its `id` is new.
            print(json.dumps(event), flush=True)
            self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver)
    print(f"127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
