// The people of one test. Each has a browser context of their own, and all stay live.

import type { Tabs } from "./tabs";

export class Users {
  /** The tabs of whoever acts now. */
  current!: Tabs;
  /** Counts the documents of all users, each of which gets a random sequence of its own. */
  loads = 0;
  seed = 0;
  private all = new Map<string, Tabs>();
  private newTabs: (users: Users) => Tabs;

  constructor(newTabs: (users: Users) => Tabs) {
    this.newTabs = newTabs;
    this.switchTo("");
  }

  switchTo(name: string) {
    const key = name.toLowerCase();
    // A name that is given before any page has loaded names the first user.
    const first = this.loads === 0 ? this.all.get("") : undefined;
    if (first) this.all.delete("");
    this.current = this.all.get(key) ?? first ?? this.newTabs(this);
    this.all.set(key, this.current);
  }

  /** Drops all users, with their tabs, cookies and storage. */
  async close() {
    for (const tabs of this.all.values()) await tabs.close();
    this.all.clear();
    this.loads = 0;
    this.switchTo("");
  }
}
