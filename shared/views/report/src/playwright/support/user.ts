// Works the page. Its locators find the one element that can take input.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, type Locator } from "@playwright/test";
import type { App } from "./app";
import { Finding } from "./finding";
import type { Fault } from "./network";
import { ignore, type Device } from "./tabs";
import type { Users } from "./users";
import { remembered } from "./values";

type Point = { x: number; y: number };
/** An element, a point of the window, or a point inside an element. */
type Spot = Locator | Point | [Locator, Point];
type File = string | { name: string; content: string };

const ELEMENT_MS = 5_000;
const UPLOAD_MS = 15_000;
/** A drag makes about this many moves, so that pages see it travel. */
const DRAG_MOVES = 12;

export class User extends Finding {
  private app: App;

  constructor(users: Users, app: App) {
    super(users, true);
    this.app = app;
  }

  /** Acts, and waits until the page has answered. If that opens a dialog, the next step must answer it. */
  async step(title: string, body: () => Promise<unknown>) {
    await test.step(title, async () => {
      this.refuseIfBlocked();
      await this.tabs.seedNextLoads();
      await this.settleAfter(() => this.perform(body));
    }, { box: true });
  }

  /** A step that answers the alert, confirm or prompt that is open. */
  async answerDialog(title: string, { accept, text }: { accept: boolean; text?: string }) {
    await test.step(title, async () => {
      const { dialog } = this.tabs;
      if (!dialog) throw new Error("No alert, confirm or prompt is open");
      this.tabs.dialog = undefined;
      await this.settleAfter(() => (accept ? dialog.accept(text ?? dialog.defaultValue()) : dialog.dismiss()));
    }, { box: true });
  }

  /** Seeds `Math.random` on every page. It comes before the first step. */
  seedRandom(seed: number) {
    this.users.seed = seed;
  }

  /** Goes on as a new visitor, with no tabs, cookies or storage. */
  async forget() {
    remembered.clear();
    await this.users.close();
  }

  /** Goes on as this person, who has tabs, cookies and storage of their own. */
  async become(name: string) {
    this.users.switchTo(name);
    if (!this.tabs.all.length) await this.tabs.open();
    await this.page.bringToFront();
  }

  /** Makes this user's requests fail or wait, or with no `fault` lets them through. */
  async setNetwork(fault?: Fault) {
    await this.tabs.setNetwork(fault);
  }

  /** Unlike `page.goto`, it takes a download or an empty error page for an answer. */
  async goto(url: string) {
    const whole = url.trim().replace(/^(?=localhost:|127\.0\.0\.1|\[::1\])/, "http://");
    await this.page.goto(await this.tabs.takeLogin(whole), { waitUntil: "domcontentloaded" }).catch((error) => {
      if (!/Download is starting|ERR_HTTP_RESPONSE_CODE_FAILURE/.test(error.message)) throw error;
    });
  }

  /** Unlike `fill`, it ends with a keystroke, and may try text that the field will not take. */
  async type(field: Locator, text: string) {
    const { keyboard } = this.page;
    const way = await operate(field, "prepareTyping", text);
    if (way === "done") return;
    if (!text) return keyboard.press("Delete");
    // A rich-text editor may have put its caret elsewhere by the time of a keystroke, so its key is only let go.
    const head = way === "keys" ? "" : way === "editor" ? text : text.replace(/[!-~]$/, "");
    if (head) await keyboard.insertText(head);
    if (head !== text) return keyboard.type(text.slice(head.length));
    const key = [...text].at(-1)!;
    if (/[ -~]/.test(key)) await keyboard.up(key);
    else if (key !== "\n") await (await this.tabs.session).send("Input.dispatchKeyEvent", { type: "keyUp", key });
  }

  /** Unlike `locator.focus`, it takes a label for its field. */
  async focus(element: Locator) {
    await operate(element, "focus");
  }

  /** Unlike `selectOption`, it takes labels in any case. */
  async select(list: Locator, options: string[]) {
    await operate(list, "choose", options);
  }

  /** Unlike `locator.setChecked`, it lets the page redraw or drop the row that was ticked. */
  async setChecked(toggle: Locator, checked: boolean) {
    if ((await operate(toggle, "isChecked")) === checked) return;
    const element = await toggle.elementHandle();
    await toggle.click();
    await this.tabs.settle();
    const state = await element!.evaluate(() => (window as any).triyokeFinder.lastToggle()).catch(ignore);
    expect(state ?? checked, "the state after a click").toBe(checked);
  }

  async tap(spot: Spot) {
    const touchPoints = [await aim(spot, { needsEnabled: true })];
    const session = await this.tabs.session;
    await session.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints });
    await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  }

  /** Unlike `dragTo`, it gives the page time to begin the drag and to learn what it is over. */
  async drag(from: Spot, to: Spot) {
    const { mouse } = this.page;
    await aim(to, { anywhere: true });
    const start = await aim(from);
    await mouse.move(start.x, start.y);
    await mouse.down();
    await this.tabs.settle();
    const end = await aim(to, { anywhere: true });
    await mouse.move(end.x, end.y, { steps: DRAG_MOVES });
    await this.tabs.settle();
    await mouse.up();
  }

  /** Drags through points of the window, or of `element`. */
  async dragThrough([first, ...rest]: Point[], element?: Locator) {
    const { mouse } = this.page;
    const start = await aim(element ? [element, first] : first);
    await mouse.move(start.x, start.y);
    await mouse.down();
    for (const { x, y } of rest) {
      await mouse.move(start.x + x - first.x, start.y + y - first.y, { steps: Math.ceil(DRAG_MOVES / rest.length) });
    }
    await mouse.up();
  }

  /** Turns the wheel over `spot`, or over the middle of the window. */
  async scrollBy(by: Point, spot?: Spot) {
    const { width, height } = this.page.viewportSize()!;
    const at = await aim(spot ?? { x: width / 2, y: height / 2 }, { anywhere: true });
    await this.page.mouse.move(at.x, at.y);
    await this.page.mouse.wheel(by.x, by.y);
    await this.tabs.settle();
  }

  async scrollTo(element: Locator) {
    await operate(element, "reveal");
  }

  /** `control` is the file input or the button that opens it. Without it, the open chooser or the only input serves. */
  async upload(files: File[], control?: Locator) {
    const paths = files.map((file) => (typeof file === "string" ? this.app.path(file) : this.app.write(file)));
    const { chooser } = this.tabs;
    if (!control) {
      await (chooser ? chooser.setFiles(paths) : this.page.locator("input[type=file]").setInputFiles(paths));
    } else if (await operate(control, "pickFileInput")) {
      const input = await control.evaluateHandle(() => (window as any).triyokeFinder.fileInput());
      await input.asElement()!.setInputFiles(paths);
    } else {
      const [opened] = await Promise.all([this.page.waitForEvent("filechooser"), control.click()]);
      await opened.setFiles(paths);
    }
    this.tabs.chooser = undefined;
    const deadline = Date.now() + UPLOAD_MS;
    await this.tabs.settle();
    while (this.tabs.traffic.isSending && Date.now() < deadline) await sleep(25);
  }

  async emulate(device: Device) {
    await this.tabs.emulate(device);
  }

  async openTab(url: string) {
    await this.tabs.open();
    await this.goto(url);
  }

  async switchToTab(index?: number) {
    this.tabs.page = this.tab(index);
    await this.page.bringToFront();
  }

  async closeTab(index?: number) {
    await this.tab(index).close();
  }

  private tab(index?: number) {
    const page = index === undefined ? this.page : this.tabs.all[index];
    if (!page) throw new Error(`Only ${this.tabs.all.length} tabs are open`);
    return page;
  }

  /** An action that opens a dialog does not return until that is answered, and one that closes its tab never does. */
  private async settleAfter(action: () => Promise<unknown>) {
    const { tabs } = this;
    const { page } = tabs;
    const wasOpen = page && !page.isClosed();
    tabs.traffic.forget();
    const dialog = new Promise<void>((resolve) => (tabs.onDialog = resolve));
    const done = action().catch((error) => {
      if (!wasOpen || !page.isClosed()) throw error;
    });
    await Promise.race([dialog, done.then(() => tabs.settle())]);
  }
}

/** Runs one of the operations of finder.js, once the element is ready for it. */
async function operate(locator: Locator, operation: string, argument?: unknown) {
  const inPage = (element: Element, args: unknown[]) => (window as any).triyokeFinder.operate(element, ...args);
  let result: any;
  await expect(async () => {
    result = await locator.evaluate(inPage, [operation, argument], { timeout: ELEMENT_MS / 2 });
  }).toPass({ timeout: ELEMENT_MS, intervals: [50] });
  return result;
}

/** Where in the window the pointer lands on `spot`. */
async function aim(spot: Spot, manner: { needsEnabled?: boolean; anywhere?: boolean } = {}): Promise<Point> {
  if ("x" in spot) return spot;
  const [element, offset] = Array.isArray(spot) ? spot : [spot];
  const inside = await operate(element, "aimInside", { offset, ...manner });
  const box = (await element.boundingBox())!;
  return { x: box.x + inside.x, y: box.y + inside.y };
}
