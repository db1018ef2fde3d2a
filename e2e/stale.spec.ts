/** Tests that pages do not show stale or misleading data. */
import { waitForRun } from "../lab/environment/wait.ts";
import { EXAMPLE_POLICY } from "../shared/contracts/healing.ts";
import { expect, setAuthHeader, test } from "./fixtures.ts";

const createRun = (api, addresses) => api.runs.create.mutate({ addresses, profile: "self-check" });

test.beforeEach(({ page, env }) => setAuthHeader(page, env));

test("a cancelled cycle does not hide the previous result", async ({ ui, page, env }) => {
  const { api, cloud, fleet, server } = env;
  cloud.addFloatingIps(["203.0.113.5"]);
  await fleet.addValidator("v1");
  await waitForRun(api, (await createRun(api, ["203.0.113.5"])).id);
  await api.validators.drain.mutate({ id: "v1", drained: true });
  await api.runs.cancel.mutate({ id: (await createRun(api, ["203.0.113.5"])).id });

  await page.goto(`${server.url}/ips/203.0.113.5`);
  await expect(ui.getText("Not tested.")).toBeVisible();
  await ui.getLink("Whole history").click();
  await expect(ui.getText("Fit for customers.")).toBeVisible();
  await expect(ui.getPanel("Other cycles").getText("An operator cancelled the test.")).toBeVisible();
});

test("a slot used by another run is not labelled free", async ({ ui, page, env }) => {
  const { api, cloud, fleet, server } = env;
  const addresses = ["203.0.113.5", "203.0.113.6"];
  await api.settings.update.mutate({ fip_settle_seconds: 600 });
  cloud.addFloatingIps(addresses);
  await fleet.addValidator("v1", { slots: 2 });
  for (const address of addresses) await createRun(api, [address]);
  await page.goto(`${server.url}/runs/2`);
  const slots = ui.getPanel("Who holds which address");
  await expect(slots.getLink("203.0.113.6")).toBeVisible();
  await expect(slots.getText("Busy with other work")).toBeVisible();
});

test("progress is exact, and clearing a filter resets pagination", async ({ ui, page, env }) => {
  const { id } = await createRun(env.api, ["203.0.113.1-100"]);
  for (const prefix of ["203.0.113.0/28", "203.0.113.16/29", "203.0.113.24/30", "203.0.113.28/31"])
    await env.api.ips.clear.mutate({ prefix });
  await page.goto(`${env.server.url}/runs/${id}`);
  await expect(ui.getText("29 of 100 done · 29%")).toBeVisible();

  await ui.openPage("Queue");
  await ui.getButton("Next").click();
  await expect(ui.getLink("203.0.113.80")).toBeVisible();
  await ui.getField("Address or prefix").fill("192.0.2.0/24");
  await ui.getLink("Clear the filters").click();
  await expect(ui.getLink("203.0.113.30")).toBeVisible();
});

test("a rejected refetch shows its error above the cached data", async ({
  ui,
  page,
  env,
  expectedErrors,
}) => {
  await page.goto(`${env.server.url}/doctor`);
  await expect(ui.getText("Checked at")).toBeVisible();
  expectedErrors.push(/status of 403/);
  const { token } = await env.api.tokens.create.mutate({ name: "less", role: "viewer" });
  await page.route(/doctor\.run/, async (route) => {
    const headers = { ...route.request().headers(), authorization: `Bearer ${token}` };
    await route.fulfill({ response: await route.fetch({ headers }) });
  });
  await ui.getButton("Check again").click();
  await expect(page.getByRole("alert")).toContainText("This is not allowed.");
  await expect(ui.getText("Checked at")).toBeVisible();
});

test("a dialog stays open while its mutation is pending", async ({ ui, page, env }) => {
  const interceptedRoute = new Promise((resolve) => page.route("**/trpc/probers.add", resolve));
  await page.goto(`${env.server.url}/fleet`);
  await ui.getButton("Add a site").click();
  await ui.getDialog().getField("Name").fill("oslo");
  await ui.getDialog().getButton("Add").click();
  await expect(ui.getDialog().getButton("Cancel")).toBeDisabled();
  await page.keyboard.press("Escape");
  await expect(ui.getDialog().getField("Name")).toHaveValue("oslo");
  await (await interceptedRoute).continue();
  await expect(ui.getText("Waiting for oslo to connect")).toBeVisible();
});

test("a policy version's changes are localized", async ({ ui, page, env }) => {
  const { policies } = env.api.healing;
  await policies.approve.mutate({ version: (await policies.add.mutate(EXAMPLE_POLICY)).version });
  await policies.add.mutate({ ...EXAMPLE_POLICY, action: "rebuild", image_id: crypto.randomUUID() });
  await page.goto(`${env.server.url}/healing`);
  await ui.getButton("Русский").click();
  await expect(ui.getText("Перезагрузка → Пересборка")).toBeVisible();
});
