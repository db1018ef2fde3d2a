import { execFile } from "node:child_process";
import { mkdir, writeFile } from "node:fs/promises";
import { promisify } from "node:util";
import { strFromU8, unzipSync } from "fflate";
import { parse } from "yaml";
import { runProber } from "../agent/prober.ts";
import { createClient } from "../client/index.ts";
import { addToDefect } from "../server/healing/escalations.ts";
import { EXAMPLE_POLICY } from "../shared/contracts/healing.ts";
import { createLog } from "../shared/log.ts";
import { describeEachLocale, expect, setAuthHeader, test } from "./fixtures.ts";

describeEachLocale(() => {
  test("the settings form shows 5, rejects invalid values, and saves", async ({ ui, page, env }) => {
    await setAuthHeader(page, env);
    await page.goto(`${env.server.url}/settings`);
    const ceiling = ui.getField(
      "Self-check failure ceiling per address",
      "Потолок провалов self-check на адрес",
    );
    const settleTime = ui.getField("Settle time", "Пауза после привязки");
    const saveButton = ui.getButton("Save", "Сохранить");
    await expect(ceiling).toHaveValue("5");
    await expect(ceiling).toHaveAccessibleDescription(
      new RegExp(
        ui.translate(
          "may fail before its result is fail.*other validators while any are left.*other addresses are unaffected",
          "может провалиться.*другие валидаторы, пока такие остаются.*остальные адреса",
        ),
      ),
    );

    await settleTime.fill("2");
    for (const invalidValue of ["0", "51", "2.5", "1e1", "five", ""]) {
      await ceiling.fill(invalidValue);
      await saveButton.click();
      await expect(page.getByRole("alert")).toContainText(ui.translate("from 1 to 50", "от 1 до 50"));
      await expect(ceiling).toHaveValue(invalidValue);
      await expect(settleTime).toHaveValue("2");
    }
    await ui.auditPage();
    expect(await env.api.settings.get.query()).toMatchObject({
      self_check_max_attempts: 5,
      fip_settle_seconds: 0,
    });

    await env.api.settings.update.mutate({ max_retries: 9 });
    await ceiling.fill("7");
    await ui.getField("History retention", "Глубина истории").fill("4");
    await saveButton.click();
    await expect(ui.getText("Saved.", "Сохранено.")).toBeVisible();
    await expect(page.getByRole("alert")).toHaveCount(0);
    expect(await env.api.settings.get.query()).toMatchObject({
      self_check_max_attempts: 7,
      fip_settle_seconds: 2,
      history_retention_cycles: 4,
      max_retries: 9,
    });
  });

  test("the profile editor tests a check and saves the profile", async ({ ui, page, env }) => {
    await setAuthHeader(page, env);
    await page.goto(`${env.server.url}/profiles`);
    await ui.getButton("New profile", "Новый профиль").click();
    await ui.getField("Name", "Имя").fill("web");
    await ui.getButton("http").click();
    await ui.getField("URL").fill(env.external.targetUrl);
    await ui.getField("Least bytes", "Минимум байт").fill("65536");
    await ui.getButton("Try it from the server", "Попробовать с сервера").click();
    await expect(ui.getPanel("1. http").root.getByRole("status")).toContainText(
      ui.translate("Passed", "Пройдена"),
    );
    await ui.auditPage();
    await ui.getField("Least bytes", "Минимум байт").fill("65537");
    await expect(ui.getPanel("1. http").root.getByRole("status")).toBeEmpty();
    await ui.getButton("Save", "Сохранить").click();
    await expect(ui.getPanel("web").getText("min_bytes=65537")).toBeVisible();
    await ui.getPanel("web").confirmAction("Remove", "Удалить");
    await expect(ui.getPanel("web").root).toHaveCount(0);
  });

  test("VMs are registered in bulk by name, each with its own setup file and token", async ({
    ui,
    page,
    env,
    expectedErrors,
  }) => {
    const { api, cloud, server } = env;
    cloud.addPort({ name: "val-1", fixedIps: ["10.0.0.11", "10.0.0.12"] });
    cloud.addPort({ name: "val-2", fixedIps: ["10.0.0.21"] });
    cloud.addServer({ name: "val-3" });
    cloud.addServer({ name: "val-4 (old)" });
    cloud.addPort({ name: "database", fixedIps: ["10.0.0.31"] });
    const form = ui.getDialog();
    const openRegisterDialog = () => ui.getButton("Register VMs", "Зарегистрировать ВМ").click();
    async function searchVms(name: string) {
      await form.getField("Name", "Имя").fill(name);
      await form.getButton("Find", "Найти").click();
    }
    await setAuthHeader(page, env);
    await page.goto(`${server.url}/fleet`);

    await openRegisterDialog();
    expectedErrors.push(/status of 404/);
    await searchVms("validator-*");
    await expect(page.getByRole("alert")).toContainText("no server with a name like validator-*");
    await ui.auditPage();
    await searchVms("val-*");
    await expect(form.getText("their own loopback", "к самим себе")).toBeVisible();
    await form.getButton("Cancel", "Отмена").click();
    await expect(form.getField("Name", "Имя")).toHaveValue("val-*");
    await form.getField("Server URL", "URL сервера").fill("https://ipvet.example.org/");
    const createPem = (label: string) => `-----BEGIN ${label}-----\nAAAA\n-----END ${label}-----\n`;
    const caField = form.getField("Certificate authority", "Центр сертификации");
    await caField.fill(createPem("PRIVATE KEY"));
    await searchVms("val-*");
    await expect(page.getByRole("alert")).toContainText(ui.translate("no certificate", "нет сертификата"));
    await caField.fill(createPem("PRIVATE KEY") + createPem("CERTIFICATE"));
    await searchVms("val-*");
    await expect(form.getRow("val-3").getText("It has no port")).toBeVisible();
    await expect(form.getRow("val-4 (old)").root).toContainText(
      ui.translate("Add a validator", "Добавить валидатор"),
    );
    await ui.auditPage();
    expect((await api.validators.list.query({})).items).toEqual([]);

    await form.getButton("Register 2 VMs", "Зарегистрировать 2 ВМ").click();
    await page.getByRole("combobox", { name: ui.translate("VM", "ВМ"), exact: true }).selectOption("val-2");
    await expect(page.locator("pre")).toContainText("The ipvet validator val-2.");
    await ui.auditPage();
    const files = unzipSync(await ui.downloadFile(form.getButton("Download all", "Скачать все")));
    expect(Object.keys(files)).toEqual(["val-1.yaml", "val-2.yaml"]);
    expect(await page.locator("pre").textContent()).toBe(strFromU8(files["val-2.yaml"]));
    const { write_files } = parse(strFromU8(files["val-1.yaml"]));
    const getFileContent = (suffix: string) => write_files.find(({ path }) => path.endsWith(suffix)).content;
    expect(getFileContent("agent.env")).toBe(
      "IPVET_SERVER=https://ipvet.example.org\nNODE_EXTRA_CA_CERTS=/opt/ipvet/ca.pem\n",
    );
    expect(getFileContent("ca.pem")).toBe(createPem("CERTIFICATE"));
    expect(getFileContent(".service")).toContain("ExecStart=");
    const agent = createClient({ server: server.url, token: getFileContent("token").trim() }).agent;
    await agent.heartbeat.mutate({});
    await form.getButton("Close", "Закрыть").click();
    await expect(ui.getRow("10.0.0.12").getText("Idle", "Свободен").first()).toBeVisible();
    await expect(ui.getRow("val-2").getText("Never seen", "Не подключался")).toBeVisible();

    // Regenerating a setup file requires a new token.
    await openRegisterDialog();
    await searchVms("val-1");
    await expect(form.getButton("Register 0 VMs", "Зарегистрировать 0 ВМ")).toBeDisabled();
    await form.getButton("Cancel", "Отмена").click();
    await form.getField("Give new tokens", "Выдать новые токены").check();
    await searchVms("val-1");
    await form.getButton("Register 1 VM", "Зарегистрировать 1 ВМ").click();
    await form.getField("Format", "Формат").selectOption("sh");
    await expect(page.locator("pre")).toContainText("install -D -m 0600 /dev/stdin /etc/ipvet/token");
    await expect(agent.heartbeat.mutate({})).rejects.toThrow();
  });
});

test("an empty install shows its steps, and a new site's dialog waits for the agent", async ({
  ui,
  page,
  env,
}) => {
  await page.goto(await env.createLoginLink());
  await expect(ui.getText("Connect the cloud · done")).toBeVisible();
  await expect(ui.getText("Start a prober at a site · to do")).toBeVisible();
  await ui.auditPage();

  await ui.openPage("Fleet");
  await ui.getButton("Add a site").click();
  await ui.getDialog().getField("Name").fill("oslo");
  await ui.getDialog().getButton("Add").click();
  await expect(ui.getText("Waiting for oslo to connect")).toBeVisible();
  await ui.auditPage();
  const [, server, token] = /IPVET_SERVER=(\S+) IPVET_TOKEN=(\S+)/.exec(
    await page.locator("pre").innerText(),
  );
  const controller = new AbortController();
  const agent = runProber({ server, token, log: createLog("error"), signal: controller.signal });
  try {
    await expect(ui.getText("oslo has connected.")).toBeVisible();
    await ui.getDialog().getButton("Close").click();
    await ui.openPage("Overview");
    await expect(ui.getText("Start a prober at a site · done")).toBeVisible();
  } finally {
    controller.abort();
    await agent;
  }
});

test("the first admin sets a password, adds a user, and creates and revokes a token", async ({
  ui,
  page,
  env,
}) => {
  await page.goto(await env.createLoginLink());
  await ui.getButton("Set a password").click();
  await ui.getField("New password").fill("a long enough one");
  await ui.getDialog().getButton("Save").click();
  await expect(ui.getText("You logged in with a one-time link")).toHaveCount(0);

  await ui.openPage("Users and tokens");
  await ui.getButton("Add a user").click();
  await ui.getDialog().getField("Name").fill("noc");
  await ui.getDialog().getField("Role").selectOption("operator");
  await ui.getDialog().getField("Password").fill("another long one");
  await ui.getDialog().getButton("Save").click();
  await expect(ui.getRow("noc").getText("Operator")).toBeVisible();

  await ui.getButton("Make a token").click();
  await ui.getDialog().getField("Name").fill("metrics");
  await ui.getDialog().getButton("Add").click();
  const client = createClient({ server: env.server.url, token: await page.locator("pre").innerText() });
  expect(await client.auth.me.query()).toMatchObject({ role: "viewer" });
  await ui.getDialog().getButton("Close").click();
  await ui.auditPage();
  await ui.getRow("metrics").confirmAction("Revoke");
  await expect(client.status.get.query()).rejects.toThrow();
});

test("a healing policy is approved, records a decision, and is disabled", async ({ ui, page, env }) => {
  const { api, fleet, cloud } = env;
  await api.settings.update.mutate({ control_addresses: ["203.0.113.250"] });
  await setAuthHeader(page, env);
  await page.goto(`${env.server.url}/healing`);
  await ui.getButton("New version").click();
  await ui.getField("Owner").fill("noc@example.org");
  await ui.getField("Silence before acting").fill("1");
  await ui.auditPage();
  await ui.getDialog().getButton("Add").click();
  await expect(ui.getText("Not approved")).toBeVisible();
  await ui.confirmAction("Approve");
  const policy = ui.getPanel("The policy, version 1");
  expect(String(await ui.downloadFile(policy.getButton("Worksheet")))).toContain("noc@example.org");

  // Stop the only validator and queue work, so that there is no healthy validator for comparison.
  cloud.addFloatingIps(["203.0.113.5", "203.0.113.250"]);
  const validator = await fleet.addValidator("v1");
  await fleet.waitUntilConnected();
  await validator.stop();
  await api.runs.create.mutate({ addresses: ["203.0.113.5", "203.0.113.250"], profile: "self-check" });
  await expect(ui.getPanel("Decisions").getText("Observed only").first()).toBeVisible();
  const actions = ui.getPanel("Does it help?").getRow("Actions").root.getByRole("cell");
  await expect(actions).toHaveText(["Actions", "—", "—", "0"]);

  await ui.getButton("Report a fault").click();
  await ui.getField("What you saw").fill("an unknown login on v1");
  await ui.getDialog().getButton("Report a fault").click();
  await expect(ui.getRow("No integrity fault").root.getByText("No", { exact: true })).toBeVisible();
  await ui.getButton("Switch off").click();
  await expect(page.getByRole("strong").filter({ hasText: "Self-healing is switched off." })).toBeVisible();
  await ui.auditPage();
  await ui.confirmAction("Clear");
  expect(await api.healing.status.query()).toMatchObject({ mode: "off", open: { faults: 0 } });
});

test("an escalation is acknowledged and a defect is closed, each with a note", async ({ ui, page, env }) => {
  const { healing, settings } = env.api;
  await settings.update.mutate({ control_addresses: ["203.0.113.250"] });
  const policy = { ...EXAMPLE_POLICY, mode: "enforce", owner: "noc@example.org" } as const;
  const { version } = await healing.policies.add.mutate(policy);
  await healing.policies.approve.mutate({ version });
  await healing.faults.raise.mutate({ kind: "reported", detail: "a disk was swapped" });
  // Insert the defect directly, because a real recovery depends on heartbeat timing.
  await env.server.context.writer.run((tx) => addToDefect(tx, "v1", 1));
  await setAuthHeader(page, env);
  await page.goto(`${env.server.url}/healing`);
  await expect(ui.getText("Nothing more is tried until this is acknowledged.")).toBeVisible();
  await expect(ui.getText("Defect: v1")).toBeVisible();
  await ui.auditPage();

  for (const [label, note, list] of [
    ["Acknowledge", "seen by the night shift", healing.escalations.list],
    ["Close the defect", "the agent has more memory now", healing.defects.list],
  ] as const) {
    await ui.getButton(label).click();
    await ui.getField("Note for the record").fill(note);
    await ui.getDialog().getButton(label).click();
    await expect(ui.getButton(label)).toHaveCount(0);
    expect((await list.query({})).items).toMatchObject([{ note }]);
  }
  expect((await healing.status.query()).open).toEqual({ escalations: 0, defects: 0, faults: 1 });
});

test("a validator is added, given a new token and removed", async ({ ui, page, env }) => {
  const port = env.cloud.addPort({ name: "v17", fixedIps: ["10.0.0.17"] });
  const readToken = async () => /IPVET_TOKEN=(\S+)/.exec(await page.locator("pre").innerText())[1];
  await setAuthHeader(page, env);
  await page.goto(`${env.server.url}/fleet`);
  await ui.getButton("Add a validator").click();
  await ui.getDialog().getField("Name").fill("v17");
  await ui.getDialog().getField("Port id").fill(port.id);
  await ui.getDialog().getButton("Add").click();
  await createClient({ server: env.server.url, token: await readToken() }).agent.heartbeat.mutate({});
  await expect(ui.getText("v17 has connected.")).toBeVisible();
  const oldCommands = await page.locator("pre").innerText();
  await ui.getDialog().getButton("Close").click();

  await ui.getRow("10.0.0.17").getButton("New token").click();
  await ui.getDialog().getButton("New token").click();
  await expect(ui.getText("Waiting for v17 to connect")).toBeVisible();
  // The old token is rejected, so curl fails, and a previously downloaded agent must not start.
  const cwd = test.info().outputPath("vm");
  await mkdir(cwd);
  await writeFile(`${cwd}/ipvet-agent.cjs`, 'console.log("started")');
  const execution = promisify(execFile)("sh", ["-c", oldCommands], { cwd, env: { PATH: process.env.PATH } });
  await expect(execution).rejects.toMatchObject({ stdout: "", stderr: expect.stringContaining("401") });
  await ui.getDialog().getButton("Close").click();
  await ui.getRow("v17").confirmAction("Remove");
  await expect(ui.getText("No validators yet.")).toBeVisible();
});
