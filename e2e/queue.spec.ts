import { waitForRun } from "../lab/environment/wait.ts";
import { expect, setAuthHeader, test } from "./fixtures.ts";

test.beforeEach(({ page, env }) => setAuthHeader(page, env));

test("a dropped file starts a run, and an address is prioritized", async ({ ui, page, env }) => {
  env.cloud.addFloatingIps(["203.0.113.5", "203.0.113.6", "203.0.113.7"]);
  await page.goto(`${env.server.url}/runs/new`);
  const dataTransfer = await page.evaluateHandle((csv) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([csv], "new-block.csv"));
    return transfer;
  }, "address;note\n203.0.113.5;old\n203.0.113.6;old\n203.0.113.7;urgent\n");
  await page.getByRole("textbox", { name: "Addresses" }).dispatchEvent("drop", { dataTransfer });
  await expect(ui.getText("new-block.csv")).toBeVisible();
  await ui.getField("Profile").selectOption("self-check");
  await ui.getButton("Start with 3 addresses").click();

  await ui.getLink("Addresses").click();
  await ui.getLink("203.0.113.7").click();
  await ui.getButton("Move to the front").click();
  await expect(ui.getText("It is next in the queue.")).toBeVisible();
  await env.fleet.addValidator("v1");
  await waitForRun(env.api, 1);
  const { items } = await env.api.events.list.query({ type: "address_done", order: "asc" });
  expect(items.map(({ address }) => address)).toEqual(["203.0.113.7", "203.0.113.5", "203.0.113.6"]);
});

test("a bulk recheck queues only addresses matching the filter", async ({ ui, page, env }) => {
  const { api, cloud, fleet } = env;
  cloud.addFloatingIps(["203.0.113.5"]);
  await fleet.addValidator("v1");
  const { id } = await api.runs.create.mutate({ addresses: ["203.0.113.5-7"], profile: "self-check" });
  await waitForRun(api, id);
  cloud.addFloatingIps(["203.0.113.6", "203.0.113.7"]);

  await page.goto(`${env.server.url}/registry?result=skipped`);
  await expect(ui.getText("2 addresses.")).toBeVisible();
  await ui.getButton("Recheck").click();
  await expect(ui.getText("Recheck 2 addresses?")).toBeVisible();
  await ui.getDialog().getButton("Recheck").click();
  await expect(ui.getText("Queued: 2. Already in the queue: 0.")).toBeVisible();
  await expect(ui.getText("No address matches")).toBeVisible();
  expect((await waitForRun(api, id)).results).toMatchObject({ pass: 3, skipped: 0 });
  expect((await api.registry.get.query({ ip: "203.0.113.5" })).cycles).toHaveLength(1);
});

test("a run's failed addresses are rechecked in that run, and its export warns of a later one", async ({
  expectedErrors,
  ui,
  page,
  env,
}) => {
  const { api, cloud, fleet, external } = env;
  cloud.addFloatingIps(["203.0.113.5", "203.0.113.6"]);
  await fleet.addValidator("v1");
  await api.settings.update.mutate({ self_check_max_attempts: 1, self_check_timeout_seconds: 3 });
  external.defects.set("203.0.113.6", { unrouted: true });
  await api.runs.create.mutate({ addresses: ["203.0.113.5-6"], profile: "self-check" });
  expect((await waitForRun(api, 1)).results).toMatchObject({ pass: 1, fail: 1 });
  await page.goto(`${env.server.url}/runs/1`);
  const warning = page.locator(".banner", { hasText: "in another, whose result" });
  await ui.getButton("Export").click();
  await expect(ui.getText("HTML report")).toBeVisible();
  await expect(warning).toHaveCount(0);

  external.defects.clear();
  external.defects.set("203.0.113.5", { unrouted: true });
  await api.runs.create.mutate({ addresses: ["203.0.113.5-6"], profile: "self-check" });
  await waitForRun(api, 2);
  await page.keyboard.press("Escape");
  await expect(page.getByRole("menu")).toHaveCount(0);
  await ui.getButton("Export").click();
  await expect(warning).toContainText("1 (203.0.113.5)");

  cloud.faults.api = "503";
  expectedErrors.push(/status of 503/);
  await page.getByRole("menuitemcheckbox").click();
  await expect(ui.getText("The cloud could not be read")).toBeVisible();
  cloud.faults.api = null;
  const refreshed = page.waitForResponse(/runs\.get/);
  await api.settings.update.mutate({ max_retries: 4 });
  await refreshed;
  await expect(ui.getText("The cloud could not be read")).toBeVisible();
  await expect(page.getByRole("menuitem")).toHaveCount(0);
  await page.keyboard.press("Escape");
  await expect(page.getByRole("menu")).toHaveCount(0);
  await ui.getButton("Export").click();
  await expect(warning).toContainText("Left out.");
  await expect(page.getByRole("menuitemcheckbox")).toBeChecked();
  await ui.auditPage();
  await expect(page.getByRole("menuitem", { name: "Plain addresses" })).toHaveAttribute("href", /safe=true/);
  await page.keyboard.press("Escape");
  await ui.getButton("Recheck the failed").click();
  await ui.getDialog().getButton("Recheck the failed").click();
  await expect(ui.getText("Queued: 1.")).toBeVisible();
  const { cycles } = await api.registry.get.query({ ip: "203.0.113.6" });
  expect(cycles.map(({ run_id }) => run_id)).toEqual([1, 2, 1]);

  await api.validators.drain.mutate({ id: "v1" });
  await api.registry.recheck.mutate({ run_id: 1, prefix: "203.0.113.5" });
  await page.goto(`${env.server.url}/registry/203.0.113.5`);
  await expect(ui.getText("Until then the registry shows its earlier result: Fail.")).toBeVisible();
  await api.runs.cancel.mutate({ id: 1 });
  await waitForRun(api, 1);
  await page.goto(`${env.server.url}/registry/203.0.113.5?run_id=1`);
  await expect(ui.getText("Fit for customers.")).toBeVisible();
});

test("the error for a table with two address columns names the Column field", async ({
  ui,
  page,
  env,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 400/);
  await page.goto(`${env.server.url}/runs/new`);
  await page.getByRole("textbox", { name: "Addresses" }).fill("old ip,new ip\n203.0.113.5,203.0.113.6\n");
  await expect(page.getByRole("alert")).toContainText("“Column”");
  await expect(page.getByRole("alert")).not.toContainText("--column");
  await ui.getField("Column").fill("new ip");
  await expect(ui.getPanel("Preview").getText("203.0.113.6")).toBeVisible();
});

test("a list's count is capped, and the confirmation shows the exact count", async ({ ui, page, env }) => {
  await env.api.runs.create.mutate({ addresses: ["198.18.0.0-198.18.39.255"], profile: "self-check" });
  await page.goto(`${env.server.url}/ips`);
  await expect(ui.getText("More than 10,000 addresses.")).toBeVisible();
  await ui.getButton("Delete from the queue").click();
  await expect(ui.getText("Delete 10,240 addresses from the queue?")).toBeVisible();
  await ui.getDialog().getButton("Cancel").click();
  await ui.getField("Address or prefix").fill("198.18.0.0/19");
  await expect(ui.getText("8,192 addresses.")).toBeVisible();
});

test("an operator lifts a hold, and the audit log records the actor", async ({ ui, page, env }) => {
  env.cloud.addFloatingIps(["203.0.113.5"]);
  await env.fleet.addValidator("v1");
  env.cloud.faults.api = "503";
  await env.api.runs.create.mutate({ addresses: ["203.0.113.5"], profile: "self-check" });
  await page.goto(`${env.server.url}/runs`);
  await expect(ui.getRow("Run 1").getText("Queue on hold")).toBeVisible();
  await page.goto(`${env.server.url}/events?audit=true`);
  await ui.getButton("Lift the hold").click();
  await expect(ui.getText("It comes back if the fault is still there.")).toBeVisible();
  await expect(ui.getRow("reason=cloud_down").root).toContainText("Hold lifted");
  await expect(ui.getRow("reason=cloud_down").root).toContainText("token:lab");
});

test("a run warns of an offline site until it is drained", async ({ ui, page, env }) => {
  await env.api.probers.add.mutate({ id: "west" });
  await env.api.runs.create.mutate({ addresses: ["203.0.113.5"] });
  await page.goto(`${env.server.url}/runs/1`);
  const warning = page.getByRole("status").filter({ hasText: "a site is not online: west." });
  await ui.auditPage();
  await warning.getByRole("link", { name: "Fleet" }).click();
  await ui.getRow("west").getButton("Drain").click();
  await expect(ui.getRow("west").root).toContainText("Drained");
  await page.goBack();
  await expect(ui.getText("0 of 1 done")).toBeVisible();
  await expect(warning).toBeHidden();
});

test("a rejected exclusion cannot be skipped", async ({ ui, page, env }) => {
  await page.goto(`${env.server.url}/runs/new`);
  await page.getByRole("textbox", { name: "Addresses" }).fill("203.0.113.0/29\n!203.0.113.01");
  await expect(page.getByText("An entry with ! is rejected.")).toBeVisible();
  await expect(page.getByRole("button", { name: /^Start/ })).toBeDisabled();
  await ui.auditPage();
});
