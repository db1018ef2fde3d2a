import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

/** If undefined, Playwright uses its bundled browser. */
const browserOnPath = BROWSERS.flatMap((name) =>
  (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, name)),
).find(existsSync);

// Each test starts its own server, which serves the console from dist/web.
export default defineConfig({
  testDir: "e2e",
  workers: 1,
  forbidOnly: !!process.env.CI,
  reporter: "list",
  timeout: 420_000,
  expect: { timeout: 45_000 },
  use: {
    locale: "en",
    viewport: { width: 1360, height: 900 },
    actionTimeout: 45_000,
    contextOptions: { reducedMotion: "reduce" },
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: browserOnPath,
      args: [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
      ],
    },
  },
});
