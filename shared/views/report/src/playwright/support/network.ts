// Makes one user's requests fail or wait.

import type { BrowserContext, Request, Route } from "@playwright/test";
import type { Traffic } from "./traffic";

/** Without `url`, it hits all that scripts and forms send. */
export type Fault = { requests: "fail" | "wait"; status?: number; url?: string; method?: string };

export class Network {
  private fault?: Fault;
  private waiting: Route[] = [];
  private isRouted = false;
  private traffic: Traffic;

  constructor(traffic: Traffic) {
    this.traffic = traffic;
  }

  /** Requests that waited go on. */
  async set(context: BrowserContext, fault?: Fault) {
    this.fault = fault;
    for (const route of this.waiting.splice(0)) {
      this.traffic.begin(route.request());
      await route.continue().catch(() => this.traffic.end(route.request()));
    }
    if (!this.isRouted) await context.route("**/*", (route) => this.route(route));
    this.isRouted = true;
  }

  private async route(route: Route) {
    const { fault } = this;
    if (!fault || !hits(fault, route.request())) return route.continue();
    if (fault.status) return route.fulfill({ status: fault.status, body: "" });
    if (fault.requests === "fail") return route.abort("connectionfailed");
    this.traffic.end(route.request());
    this.waiting.push(route);
  }
}

function hits({ requests, url, method }: Fault, request: Request) {
  const isFromScript = ["fetch", "xhr"].includes(request.resourceType());
  const isMeant = url ? request.url().includes(url) : isFromScript || request.method() !== "GET";
  return isMeant && (isFromScript || requests !== "wait") && (!method || method === request.method());
}
