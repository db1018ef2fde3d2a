import { waitForRun } from "../lab/environment/wait.ts";
import { expect, test } from "./fixtures.ts";

const PAGES = [
  "/",
  "/runs",
  "/runs/1",
  "/ips",
  "/registry",
  "/ips/198.51.100.13",
  "/map",
  "/analytics",
  "/fleet",
  "/healing",
  "/events",
  "/profiles",
  "/settings",
];
const READ_ONLY_BUTTON = /^(Evidence|Export|Previous|Next|\d+ more notices?)$/;

test.use({ viewport: { width: 390, height: 800 }, colorScheme: "dark" });

test("a viewer on mobile can open every page and sees only read-only controls", async ({
  ui,
  page,
  demo,
  expectedErrors,
}) => {
  await demo.api.users.put.mutate({ name: "guest", role: "viewer", password: "only to look at" });
  await page.goto(`${demo.server.url}/fleet`);
  await ui.getField("Name").fill("guest");
  await ui.getField("Password").fill("a wrong guess");
  expectedErrors.push(/status of 401/);
  await ui.getButton("Log in").click();
  await expect(page.getByRole("alert")).toHaveText("The name or the password is wrong.");
  await ui.auditPage();
  await ui.getField("Password").fill("only to look at");
  await ui.getButton("Log in").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Fleet");

  await waitForRun(demo.api, demo.runId);
  for (const path of PAGES) {
    await page.goto(demo.server.url + path);
    await expect(page.locator("main .panel").first()).toBeVisible();
    await ui.auditPage();
    const buttons = await page.getByRole("main").getByRole("button").allTextContents();
    expect(
      buttons.filter((label) => !READ_ONLY_BUTTON.test(label)),
      path,
    ).toEqual([]);
    await expect(ui.getLink("New run")).toHaveCount(0);
  }
  await expect(ui.getField("Self-check failure ceiling per address")).not.toBeEditable();

  await ui.getButton("Menu").click();
  await expect(ui.getLink("Settings")).toBeVisible();
  await expect(ui.getLink("Users and tokens").or(ui.getLink("Doctor"))).toHaveCount(0);
  await ui.getButton("Log out").click();
  await expect(ui.getButton("Log in")).toBeVisible();
});
