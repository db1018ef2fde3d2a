import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { gzipSync } from "node:zlib";
import { expect, setAuthHeader, test } from "./fixtures.ts";

test("the first load is under 300 kB of compressed JavaScript", async ({ ui, page, env }) => {
  const scripts = [];
  page.on("response", (response) => response.url().endsWith(".js") && scripts.push(response));
  await setAuthHeader(page, env);
  await page.goto(env.server.url);
  await expect(ui.getText("Steps to a first run")).toBeVisible();

  let totalBytes = 0;
  for (const script of scripts) {
    expect(script.headers()["content-encoding"]).toMatch(/^(br|gzip)$/);
    totalBytes += gzipSync(await script.body()).length;
  }
  console.log(`First load: ${Math.round(totalBytes / 1000)} kB of JavaScript with gzip`);
  expect(totalBytes).toBeGreaterThan(0);
  expect(totalBytes).toBeLessThan(300_000);
});

test("the language and the theme switch without clearing inputs, and persist after a reload", async ({
  ui,
  page,
  env,
}) => {
  await setAuthHeader(page, env);
  await page.goto(`${env.server.url}/settings`);
  await ui.getField("Self-check failure ceiling per address").fill("12");
  await ui.getButton("Dark theme").click();
  await ui.getButton("Русский").click();
  await expect(ui.getField("Потолок провалов self-check на адрес")).toHaveValue("12");
  await page.reload();
  await expect(ui.getButton("Сохранить")).toBeVisible();
  await expect(page.locator("html")).toHaveAttribute("lang", "ru");
  await expect(page.locator("html")).toHaveAttribute("data-mantine-color-scheme", "dark");
});

test("a lost connection is shown, and data refreshes on reconnect", async ({
  ui,
  page,
  env,
  expectedErrors,
}) => {
  let isDisconnected = false;
  const sockets: Socket[] = [];
  const proxy = createServer((downstream) => {
    if (isDisconnected) return void downstream.destroy();
    const upstream = connect(Number(new URL(env.server.url).port), "127.0.0.1");
    for (const socket of [downstream, upstream]) sockets.push(socket.on("error", () => {}));
    downstream.pipe(upstream).pipe(downstream);
  }).unref();
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  await setAuthHeader(page, env);
  await page.goto(`http://127.0.0.1:${(proxy.address() as AddressInfo).port}/fleet`);
  await expect(ui.getText("No sites yet.")).toBeVisible();

  expectedErrors.push(/net::ERR_/);
  isDisconnected = true;
  for (const socket of sockets) socket.destroy();
  await expect(ui.getText("The connection to the server is lost.")).toBeVisible();
  await env.api.probers.add.mutate({ id: "oslo" });
  isDisconnected = false;
  await expect(ui.getRow("oslo").root).toBeVisible();
  await expect(ui.getText("The connection to the server is lost.")).toHaveCount(0);
  proxy.close();
});

test("a pending connection is reported as lost only after a delay", async ({ page, env }) => {
  await page.route("**/trpc/status.live*", () => {});
  await page.addInitScript(() => {
    const seenAt = {};
    Object.assign(window, { seenAt });
    new MutationObserver(() => {
      if (document.querySelector("main")) seenAt.page ??= performance.now();
      if (document.body?.textContent.includes("is lost")) seenAt.lost ??= performance.now();
    }).observe(document, { childList: true, subtree: true });
  });
  await setAuthHeader(page, env);
  await page.goto(`${env.server.url}/fleet`);
  await page.waitForFunction(() => window.seenAt.lost);
  expect(await page.evaluate(() => window.seenAt.lost - window.seenAt.page)).toBeGreaterThan(1500);
});

test("a hold is shown with its remedy, until the cloud API recovers", async ({ ui, page, env }) => {
  env.cloud.addFloatingIps(["203.0.113.5"]);
  await env.fleet.addValidator("v1");
  env.cloud.faults.api = "503";
  await env.api.runs.create.mutate({ addresses: ["203.0.113.5"], profile: "self-check" });
  await setAuthHeader(page, env);
  await page.goto(`${env.server.url}/ips/203.0.113.5`);
  await expect(ui.getText("Check Keystone, Neutron and the credential")).toBeVisible();
  await expect(ui.getText("No result yet.")).toBeVisible();
  await ui.auditPage();
  env.cloud.faults.api = null;
  await expect(ui.getText("Fit for customers.")).toBeVisible();
  await expect(ui.getButton("Lift the hold")).toHaveCount(0);
});

test("an unknown address or route shows an error", async ({ ui, page, env }) => {
  await setAuthHeader(page, env);
  await page.goto(`${env.server.url}/registry/203.0.113.99`);
  await expect(page.getByRole("alert")).toContainText("203.0.113.99 has never been submitted.");
  await page.goto(`${env.server.url}/nowhere`);
  await expect(ui.getText("There is no such page")).toBeVisible();
});
