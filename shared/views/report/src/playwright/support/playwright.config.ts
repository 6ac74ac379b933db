// Written by Triyoke. To run the tests: npx playwright test --config THIS_FOLDER

import path from "node:path";
import { defineConfig } from "@playwright/test";
import support from "./triyoke/folder.cjs";

const here = path.dirname(support).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export default defineConfig({
  testDir: ".",
  testMatch: new RegExp(`^${here}/criteria\\.spec\\.ts$`),
  respectGitIgnore: false,
  outputDir: "./triyoke/results",
  globalSetup: "./triyoke/copy.ts",
  // There is one copy of the app, on one port.
  workers: 1,
  timeout: 600_000,
  expect: { timeout: 3_000 },
  reporter: "list",
  use: {
    viewport: { width: 1280, height: 800 },
    locale: "en-US",
    permissions: ["camera", "microphone", "clipboard-read", "clipboard-write", "notifications", "geolocation"],
    actionTimeout: 5_000,
    navigationTimeout: 20_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.CHROMIUM_PATH || undefined,
      // A page with sound leaves a temporary folder, which must go with the copy of the app.
      env: { ...process.env, TZ: "UTC", TMPDIR: process.env.TRIYOKE_COPY },
      args: [
        "--allow-insecure-localhost",
        "--disable-smooth-scrolling",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
      ],
    },
  },
});
