/** Playwright fixtures, and a page object that locates elements by role and localized text. */
import { readFile } from "node:fs/promises";
import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { type Demo, startDemo } from "../lab/demo/demo.ts";
import { startTestEnvironment, type TestEnvironment } from "../lab/environment/environment.ts";

export { expect };

/** `ru` defaults to `en`. */
type Text = [en: string, ru?: string];

export class ConsolePage {
  readonly page: Page;
  readonly isRussian: boolean;
  readonly root: Page | Locator;

  constructor(page: Page, isRussian: boolean, root: Page | Locator = page) {
    this.page = page;
    this.isRussian = isRussian;
    this.root = root;
  }

  translate = (...[en, ru = en]: Text) => (this.isRussian ? ru : en);
  getText = (...text: Text) => this.root.getByText(this.translate(...text));
  getField = (...text: Text) => this.root.getByLabel(this.translate(...text));
  getButton = (...text: Text) =>
    this.root.getByRole("button", { name: this.translate(...text), exact: true });
  getLink = (...text: Text) => this.root.getByRole("link", { name: this.translate(...text) });

  scopeTo = (root: Locator) => new ConsolePage(this.page, this.isRussian, root);
  getDialog = () => this.scopeTo(this.page.getByRole("dialog"));
  getRow = (...text: Text) =>
    this.scopeTo(this.root.getByRole("row").filter({ hasText: this.translate(...text) }));
  getPanel = (...text: Text) =>
    this.scopeTo(this.root.getByRole("region", { name: this.translate(...text), exact: true }));

  async openPage(...name: Text) {
    await this.scopeTo(this.page.getByRole("navigation"))
      .getLink(...name)
      .click();
    await expect(this.page.getByRole("heading", { level: 1 })).toHaveText(this.translate(...name));
  }

  /** Clicks a button, then the button with the same label in the confirmation dialog. */
  async confirmAction(...label: Text) {
    await this.getButton(...label).click();
    await this.getDialog()
      .getButton(...label)
      .click();
    await expect(this.page.getByRole("dialog")).toHaveCount(0);
  }

  async downloadFile(trigger: Locator) {
    const [file] = await Promise.all([this.page.waitForEvent("download"), trigger.click()]);
    return readFile(await file.path());
  }

  /** Waits for loading to finish, then asserts no axe violations and no horizontal overflow. */
  async auditPage() {
    const { page } = this;
    await expect(page.getByRole("progressbar")).toHaveCount(0);
    await expect(page.locator("[data-loading]")).toHaveCount(0);
    // Legacy mode avoids opening a second page. It differs only for iframes, which the console does not use.
    const { violations } = await new AxeBuilder({ page })
      .options({ resultTypes: ["violations"] })
      .setLegacyMode()
      .analyze();
    const messages = violations.flatMap(({ id, nodes }) =>
      nodes.slice(0, 3).map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    expect.soft(messages, page.url()).toEqual([]);
    expect
      .soft(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), page.url())
      .toBeLessThanOrEqual(0);
    const overflowingTables = await page
      .locator(".table")
      .evaluateAll((tables) =>
        tables
          .filter((table) => table.scrollWidth > table.clientWidth)
          .map((table) => table.firstElementChild.ariaLabel),
      );
    expect.soft(overflowingTables, page.url()).toEqual([]);
  }
}

interface Fixtures {
  /** The `ipvet demo` environment, run in-process so that tests can inject faults. */
  demo: Demo;
  /** The same environment without agents, addresses or runs. */
  env: TestEnvironment;
  /** Patterns of expected browser console errors, such as rejected requests. Other errors fail the test. */
  expectedErrors: RegExp[];
  ui: ConsolePage;
}

const createServerFixture =
  <Environment extends TestEnvironment>(startEnvironment: () => Promise<Environment>) =>
  async ({ page }: { page: Page }, use: (environment: Environment) => Promise<void>) => {
    const environment = await startEnvironment();
    await use(environment);
    // Navigate away first, or the page logs connection errors when the server stops.
    await page.goto("about:blank");
    await environment.close();
  };

export const test = base.extend<Fixtures>({
  demo: createServerFixture(async () => {
    const demo = await startDemo(0);
    // Under CPU load, the demo's short timeout would also fail self-checks on healthy validators.
    await demo.api.settings.update.mutate({ self_check_timeout_seconds: 10 });
    return demo;
  }),
  env: createServerFixture(() => startTestEnvironment()),
  expectedErrors: async ({ page }, use) => {
    const expected: RegExp[] = [];
    const errors: string[] = [];
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.message));
    await use(expected);
    expect(errors.filter((error) => !expected.some((pattern) => pattern.test(error)))).toEqual([]);
  },
  ui: ({ page, locale, expectedErrors: _expectedErrors }, use) => use(new ConsolePage(page, locale === "ru")),
});

/** Declares the tests in English with the light theme, and again in Russian with the dark one. */
export function describeEachLocale(declareTests: () => void): void {
  for (const [locale, colorScheme] of [
    ["en", "light"],
    ["ru", "dark"],
  ] as const) {
    test.describe(`${locale}, ${colorScheme}`, () => {
      test.use({ locale, colorScheme });

      declareTests();
    });
  }
}

/** Authenticates every request with a bearer token, as a reverse proxy would. */
export const setAuthHeader = (page: Page, { token }: { token: string }) =>
  page.setExtraHTTPHeaders({ authorization: `Bearer ${token}` });
