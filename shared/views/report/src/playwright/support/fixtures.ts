// What the tests are given: the `app`, freshly reset, a `user` who works its pages, and the `screen`.

import { test as base, expect as baseExpect, type Locator } from "@playwright/test";
import { App } from "./app";
import { launch } from "./copy";
import { engine } from "./finding";
import { Screen } from "./screen";
import { Tabs } from "./tabs";
import { User } from "./user";
import { Users } from "./users";
import { remembered } from "./values";

export { filled } from "./values";

export const test = base.extend<{ app: App; users: Users; user: User; screen: Screen }, { finder: void }>({
  baseURL: launch.url,
  finder: [
    async ({ playwright }, use) => {
      await playwright.selectors.register("triyoke", engine);
      await use();
    },
    { scope: "worker", auto: true },
  ],
  app: async ({}, use) => {
    const app = new App();
    try {
      await app.open();
      await use(app);
    } finally {
      await app.close();
    }
  },
  users: async ({ app, browser }, use) => {
    const users = new Users((all) => new Tabs(browser, app, all));
    await use(users);
    remembered.clear();
    await users.close();
  },
  user: ({ users, app }, use) => use(new User(users, app)),
  screen: ({ users }, use) => use(new Screen(users)),
});

export const expect = baseExpect.extend({
  /** Unlike `toBeVisible`, it allows several matches, an empty list, and a checkbox that only its label shows. */
  async toBeShown(locator: Locator, options?: { timeout?: number }) {
    const count = this.isNot ? baseExpect(locator) : baseExpect(locator).not;
    const problem = await count.toHaveCount(0, options).catch((error: Error) => error);
    const message = () => `${this.isNot ? "Something" : "Nothing"} on the screen matches.\n\n${problem?.message}`;
    return { pass: this.isNot ? !!problem : !problem, message };
  },
});
