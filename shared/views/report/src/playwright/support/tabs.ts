// The browser of one user: its tabs, their dialogs and downloads, and the device that they show.

import path from "node:path";
import { unescape } from "node:querystring";
import { setTimeout as sleep } from "node:timers/promises";
import type { Browser, BrowserContext, CDPSession, Dialog, Download, FileChooser, Page } from "@playwright/test";
import type { App } from "./app";
import support from "./folder.cjs";
import { Network, type Fault } from "./network";
import { Traffic } from "./traffic";
import type { Users } from "./users";

export type Device = {
  width?: number;
  height?: number;
  touch?: boolean;
  dark?: boolean;
  offline?: boolean;
  reducedMotion?: boolean;
  timezone?: string;
  latitude?: number;
  longitude?: number;
};

const SETTLE_MS = 3_000;
const POP_UP_MS = 2_000;

export class Tabs {
  /** The current tab. A new one takes over. */
  page!: Page;
  /** The alert, confirm or prompt that is open. */
  dialog?: Dialog;
  chooser?: FileChooser;
  /** The newest that has been saved. */
  download?: { name: string; file: string };
  onDialog = () => {};
  readonly traffic = new Traffic();
  private network = new Network(this.traffic);
  private context?: BrowserContext;
  private device: Device = {};
  private seededLoads?: number;
  private sessions = new WeakMap<Page, Promise<CDPSession>>();
  private browser: Browser;
  private app: App;
  private users: Users;

  constructor(browser: Browser, app: App, users: Users) {
    this.users = users;
    this.browser = browser;
    this.app = app;
  }

  get all() {
    return this.context?.pages() ?? [];
  }

  /** For what Playwright cannot do to a tab that is already open. */
  get session() {
    return this.sessions.get(this.page)!;
  }

  async open() {
    this.context ??= await this.newContext();
    await this.seedNextLoads();
    await this.context.newPage();
    await this.session;
  }

  /** Drops the tabs, the cookies and the storage. */
  async close() {
    await this.context?.close();
  }

  /** It is done between actions, so that no race decides which sequence a document gets. */
  async seedNextLoads() {
    if (!this.context || this.dialog || this.seededLoads === this.users.loads) return;
    this.seededLoads = this.users.loads;
    await this.context.addInitScript(`triyokeFinder.seed([${this.users.seed}, ${this.users.loads}])`);
  }

  async emulate(change: Device) {
    Object.assign(this.device, change);
    await this.context!.setOffline(!!this.device.offline);
    for (const page of this.all) await this.show(page, await this.sessions.get(page)!);
  }

  /** Returns `address` without its login, which the browser gives when the server asks. */
  async takeLogin(address: string) {
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (!url?.username && !url?.password) return address;
    const login = { username: unescape(url.username), password: unescape(url.password), origin: url.origin };
    await this.context!.setHTTPCredentials(login);
    url.username = url.password = "";
    return url.href;
  }

  async setNetwork(fault?: Fault) {
    await this.network.set(this.context!, fault);
  }

  /** Returns once the page has answered the last action, or has shown that it will not do so soon. */
  async settle() {
    await this.page.waitForLoadState("domcontentloaded").catch(ignore);
    const deadline = Date.now() + SETTLE_MS;
    while (Date.now() < deadline && !this.dialog) {
      if (this.traffic.isBusy) {
        await sleep(10);
        continue;
      }
      const started = this.traffic.started;
      // A frame may navigate or go away at any moment.
      const frames = this.page.frames().map((frame) => frame.evaluate("triyokeFinder.settle()").catch(ignore));
      await Promise.race([Promise.all(frames), sleep(SETTLE_MS, null, { ref: false })]);
      if (this.traffic.started === started && !this.traffic.isBusy) return;
    }
  }

  private async newContext() {
    const context = await this.browser.newContext();
    await context.addInitScript({ path: path.join(support, "finder.js") });
    this.traffic.watch(context);
    context.on("page", (page) => this.adopt(page));
    context.on("dialog", (dialog) => {
      this.dialog = dialog;
      this.onDialog();
    });
    return context;
  }

  private adopt(page: Page) {
    this.page = page;
    this.traffic.end("pop-up");
    if (page.url() !== "about:blank") this.users.loads++;
    page.on("close", () => (this.page = this.page === page ? (this.all.at(-1) ?? page) : this.page));
    page.on("filechooser", (chooser) => (this.chooser = chooser));
    page.on("download", (download) => this.save(download).catch(ignore));
    const session = this.attach(page);
    session.catch(ignore);
    this.sessions.set(page, session);
  }

  private async attach(page: Page) {
    const session = await page.context().newCDPSession(page);
    session.on("Page.windowOpen", () => this.traffic.begin("pop-up", POP_UP_MS));
    session.on("Page.frameNavigated", ({ frame }) => (this.users.loads += Number(frame.url !== "about:blank")));
    await session.send("Page.enable");
    // With no location, a page that asks gets an error at once.
    await session.send("Emulation.setGeolocationOverride", {});
    if (Object.keys(this.device).length) await this.show(page, session);
    return session;
  }

  private async show(page: Page, session: CDPSession) {
    const { width = 1280, height = 800, touch, dark, reducedMotion, timezone = "", latitude, longitude } = this.device;
    await page.setViewportSize({ width, height });
    await page.emulateMedia({ colorScheme: dark ? "dark" : "light", reducedMotion: reducedMotion ? "reduce" : null });
    await session.send("Emulation.setTimezoneOverride", { timezoneId: timezone });
    if (latitude !== undefined) await session.send("Emulation.setGeolocationOverride", { latitude, longitude, accuracy: 10 });
    if (touch) await session.send("Emulation.setTouchEmulationEnabled", { enabled: true });
  }

  private async save(download: Download) {
    const name = download.suggestedFilename();
    const file = this.app.path(`/tmp/downloads/${path.basename(name)}`);
    this.traffic.begin(download);
    await download.saveAs(file).finally(() => this.traffic.end(download));
    this.download = { name, file };
  }
}

export function ignore() {}
