import { waitForRun } from "../lab/environment/wait.ts";
import { EXAMPLE_POLICY } from "../shared/contracts/healing.ts";
import { expect, setAuthHeader, test } from "./fixtures.ts";

// Widest layout: Russian has the longest labels, and the admin role has the most buttons.
test.use({ viewport: { width: 390, height: 800 }, locale: "ru" });

test("admin tables fit a mobile viewport, and events show a subject", async ({ ui, page, demo }) => {
  const { api, server } = demo;
  await waitForRun(api, demo.runId);
  await api.users.put.mutate({
    name: "night.shift@noc.example.org",
    role: "admin",
    password: "a long enough one",
  });
  await api.healing.policies.add.mutate({ ...EXAMPLE_POLICY, mode: "observe" });
  await api.validators.drain.mutate({ id: "v3", drained: true });
  await setAuthHeader(page, demo);
  for (const path of ["/", "/registry", "/analytics", "/healing", "/access", "/profiles", "/fleet"]) {
    await page.goto(server.url + path);
    await expect(page.locator("main .table").first()).toBeVisible();
    await ui.auditPage();
  }
  await expect(ui.getRow("v3").root).not.toContainText("Свободен");

  await page.goto(`${server.url}/events?audit=true`);
  await expect(ui.getRow("Валидатор выведен").root.getByText("v3", { exact: true })).toBeVisible();
  expect(await page.locator("td:nth-child(3)").allInnerTexts()).not.toContain("");
  await ui.auditPage();
});
