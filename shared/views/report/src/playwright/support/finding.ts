// Locators that match as Triyoke does: whole words in any case, and only what can be seen. The rules are in finder.js.

import { setTimeout as sleep } from "node:timers/promises";
import type { Frame, Locator } from "@playwright/test";
import { ignore } from "./tabs";
import type { Users } from "./users";

export type Options = {
  name?: string;
  /** Words that stand in for a name. */
  text?: string;
  /** Words in the same row, card or section. */
  within?: string;
  nth?: number;
  hasText?: string;
  value?: string;
  checked?: boolean;
  disabled?: boolean;
  focused?: boolean;
  color?: string;
  background?: string;
};

const FRAME_MS = 2_000;

/** A selector engine. It runs in the page. */
export function engine() {
  return {
    queryAll(_root: Node, query: string) {
      if (window === top && /^(about|chrome-error):/.test(location.href)) throw new Error("No page is loaded");
      return (window as any).triyokeFinder?.find(JSON.parse(query)) ?? [];
    },
  };
}

/** A locator belongs to one frame, so on a page with frames a step is stopped until the right one is known. */
class Unplaced {
  selector: string;

  constructor(selector: string) {
    this.selector = selector;
  }
}

export abstract class Finding {
  protected users: Users;
  protected queries = new WeakMap<Locator, object>();
  private givesInput: boolean;
  private frames = new Map<string, Frame>();

  protected get tabs() {
    return this.users.current;
  }

  constructor(users: Users, givesInput: boolean) {
    this.users = users;
    this.givesInput = givesInput;
  }

  /** The current tab. */
  get page() {
    return this.tabs.page;
  }

  getByRole(role: string, options: Options = {}) {
    return this.find({ role, ...options });
  }

  getByText(text: string, options: Options = {}) {
    return this.find({ text, ...options });
  }

  /** By accessible name, in any role. */
  getByName(name: string, options: Options = {}) {
    return this.find({ name, ...options });
  }

  /** Runs an expression, statements, a function, or a body with `return` in the page. Any of them may `await`. */
  async evaluate(script: string) {
    const session = await this.tabs.session;
    const run = (expression: string) =>
      session.send("Runtime.evaluate", { expression, replMode: true, awaitPromise: true });
    let reply = await run(script);
    if (reply.exceptionDetails?.exception?.description?.startsWith("SyntaxError: Illegal return")) {
      reply = await run(`(async () => {\n${script}\n})`);
    }
    if (reply.result.objectId && !reply.exceptionDetails) {
      reply = await session.send("Runtime.callFunctionOn", {
        objectId: reply.result.objectId,
        functionDeclaration: "function () { return typeof this === 'function' ? this() : this }",
        awaitPromise: true,
      });
    }
    const { objectId, value, unserializableValue, description } = reply.result;
    if (reply.exceptionDetails) throw new Error(`the script threw ${description ?? value}`);
    const isTruthy = !!(objectId || value || parseFloat(unserializableValue ?? ""));
    return { isTruthy, shown: description ?? JSON.stringify(value) };
  }

  protected async perform(body: () => Promise<unknown>) {
    if (!this.tabs.all.length) await this.tabs.open();
    this.frames.clear();
    for (;;) {
      try {
        return await body();
      } catch (error) {
        if (!(error instanceof Unplaced)) throw error;
        this.frames.set(error.selector, await this.frameWith(error.selector));
      }
    }
  }

  protected refuseIfBlocked() {
    if (this.tabs.dialog) throw new Error(`A dialog blocks the page: ${this.tabs.dialog.message()}`);
  }

  private find(query: Options & { role?: string }): Locator {
    const selector = `triyoke=${JSON.stringify({ ...query, givesInput: this.givesInput || undefined })}`;
    const frame = this.page.frames().length > 1 ? this.frames.get(selector) : this.page.mainFrame();
    if (!frame) throw new Unplaced(selector);
    const locator = frame.locator(selector);
    this.queries.set(locator, query);
    return locator;
  }

  private async frameWith(selector: string) {
    for (const deadline = Date.now() + FRAME_MS; Date.now() < deadline; await sleep(50)) {
      for (const frame of this.page.frames()) {
        if (await frame.locator(selector).count().catch(ignore)) return frame;
      }
    }
    return this.page.mainFrame();
  }
}
