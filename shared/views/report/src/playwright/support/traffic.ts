// What the browser is still waiting for since a step began.

import type { BrowserContext, Page, Request } from "@playwright/test";

const AWAITED = ["document", "fetch", "xhr", "script", "stylesheet"];
/** The end of a body that the page streams, or never reads, is awaited only this long. */
const BODY_MS = 400;
const SOCKET_MS = 700;
/** A URL that is read more often than this after one action is being polled. */
const POLLING = 2;

export class Traffic {
  /** Counts what was awaited, so that something that came and went between two looks is noticed. */
  started = 0;
  private deadlines = new Map<unknown, number>();
  private reads = new Map<string, number>();

  watch(context: BrowserContext) {
    const end = (request: Request) => this.end(request);
    context.on("request", (request) => {
      if (AWAITED.includes(request.resourceType()) && !this.isPoll(request)) this.begin(request);
    });
    context.on("response", (response) => {
      if (this.deadlines.has(response.request())) this.begin(response.request(), BODY_MS);
    });
    context.on("requestfinished", end).on("requestfailed", end);
    context.on("page", (page) => this.watchSockets(page));
  }

  begin(work: unknown, ms = Infinity) {
    this.started++;
    this.deadlines.set(work, Date.now() + ms);
  }

  end(work: unknown) {
    this.deadlines.delete(work);
  }

  /** What was under way before a step is not an answer to it. */
  forget() {
    this.deadlines.clear();
    this.reads.clear();
  }

  get isBusy() {
    return [...this.deadlines.values()].some((deadline) => Date.now() < deadline);
  }

  /** Whether a request that sends something has had no answer. */
  get isSending() {
    return [...this.deadlines].some(([work, deadline]) => deadline === Infinity && ((work as Request).method?.() ?? "GET") !== "GET");
  }

  private isPoll(request: Request) {
    const reads = request.method() === "GET" ? (this.reads.get(request.url()) ?? 0) + 1 : 0;
    this.reads.set(request.url(), reads);
    return reads > POLLING;
  }

  private watchSockets(page: Page) {
    page.on("websocket", (socket) => {
      socket.on("framesent", () => this.begin(socket, SOCKET_MS));
      socket.on("framereceived", () => this.end(socket));
    });
  }
}
