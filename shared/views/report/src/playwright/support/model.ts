// Stands in for the model of an app with AI features, with the replies that a check recorded.

import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";

type Reply = { status: number; content_type: string; body: string };

const message = "the app calls its model more often than when this check was made";
const RUN_OUT: Reply = {
  status: 400,
  content_type: "application/json",
  body: JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } }),
};

export class Model {
  /** Those that are left, in order. */
  replies: Reply[] = [];
  private server = http.createServer((request, response) => {
    const reply = (request.method === "POST" && this.replies.shift()) || RUN_OUT;
    request.resume().on("end", () => {
      response.writeHead(reply.status, { "content-type": reply.content_type }).end(reply.body);
    });
  });

  /** Returns the variables that lead the app here. */
  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    const { port } = this.server.address() as AddressInfo;
    return { ANTHROPIC_BASE_URL: `http://127.0.0.1:${port}`, ANTHROPIC_API_KEY: "none", ANTHROPIC_MODEL: "recorded" };
  }

  stop() {
    this.server.close().closeAllConnections();
  }
}
