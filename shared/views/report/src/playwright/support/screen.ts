// Reads the page. Its locators find all that can be seen. Its questions give `true`, or what is there instead.

import fs from "node:fs";
import { expect, test, type Locator } from "@playwright/test";
import { Finding } from "./finding";
import { ignore } from "./tabs";
import type { Users } from "./users";
import { remembered } from "./values";

export class Screen extends Finding {
  constructor(users: Users) {
    super(users, false);
  }

  async step(title: string, body: () => Promise<unknown>) {
    await test.step(title, async () => {
      this.refuseIfBlocked();
      await this.perform(body);
    }, { box: true });
  }

  /** Whether a reader meets `texts` in this order, on the page or among `elements`. */
  async readsInOrder(texts: string[], elements?: Locator) {
    const read = (args: unknown[]) => (window as any).triyokeFinder.order(...args);
    const args = [elements && this.queries.get(elements), texts];
    const orders = await Promise.all(this.page.frames().map((frame) => frame.evaluate(read, args).catch(ignore)));
    return orders.some((order) => order?.holds) || `the order is ${JSON.stringify(orders[0]?.found)}`;
  }

  /** Whether the page needs no scrolling sideways. */
  async fitsWidth() {
    if (/^(about|chrome-error):/.test(this.page.url())) return "no page is loaded";
    const excess = await this.page.evaluate("triyokeFinder.excessWidth()").catch(ignore);
    return excess === 0 || `the page is ${excess} pixels too wide`;
  }

  /** Whether the newest download's name and contents hold these parts. */
  hasDownloaded({ name = "", text = "" } = {}) {
    const { download } = this.tabs;
    if (!download) return "nothing was downloaded";
    if (!download.name.includes(name)) return `the newest download is ${download.name}`;
    const contents = fs.readFileSync(download.file, "utf8").replaceAll("\r\n", "\n");
    return contents.includes(text.replaceAll("\r\n", "\n")) || `${download.name} holds ${contents.slice(0, 400)}`;
  }

  async isTrue(script: string) {
    return this.evaluate(script).then(
      ({ isTruthy, shown }) => isTruthy || `the script gave ${shown}`,
      (error) => error.message,
    );
  }

  /** Keeps what `element` or else the page says, or the part of it that fits `pattern`. */
  async remember(name: string, pattern: string | null, element?: Locator) {
    const value = element
      ? await element.evaluate((it, source) => (window as any).triyokeFinder.operate(it, "valueIn", source), pattern)
      : await this.page.evaluate((source) => (window as any).triyokeFinder.valueOnPage(source), pattern);
    expect(value, `the value of ${name}`).toBeTruthy();
    remembered.set(name, value);
  }

  async attachPicture(name: string, options: { fullPage?: boolean } = {}) {
    const body = await this.page.screenshot({ ...options, animations: "disabled" });
    await test.info().attach(name, { body, contentType: "image/png" });
  }

  async attachOutline() {
    await test.info().attach("outline", { body: await this.page.locator(":root").ariaSnapshot() });
  }
}
