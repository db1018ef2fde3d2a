import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../client/index.ts";
import { CREDENTIALS } from "../lab/cloud/keystone-api.ts";
import { startInfrastructure } from "../lab/environment/infrastructure.ts";
import { getFreePort } from "../lab/free-port.ts";
import { ADMIN_TOKEN, createTerminal } from "./testing/ipvet.ts";

const { ipvet, json, start, serve, write } = createTerminal();

test.each([
  ["prot: 8080", /bad\.yaml: Unrecognized key: "prot"/],
  [
    "orchestrator:\n  self_check_max_attempts: 0",
    /orchestrator\.self_check_max_attempts: must be .* 1 to 50/,
  ],
  ["port: 1\n  host: [", /bad\.yaml is not valid YAML or JSON at line 1/],
  ["# Lines that end in CR are read.\rport: 70000\r", /port: Too big/],
  ["host:\u00a0localhost\nport: 1", /no-break spaces/],
  ["tls: {cert: no.pem, key: no.key}", /Cannot read .*no\.pem/],
])("the configuration %j is rejected", async (text, message) => {
  write("bad.yaml", text);
  expect(await ipvet("serve --port 0 --config bad.yaml")).toMatchObject({
    status: 2,
    err: expect.stringMatching(message),
  });
});

test("the configuration file sets only initial values, and a deprecated key logs a warning", async () => {
  const writeConfig = (retries) =>
    write("a/ipvet.yaml", `port: 0\norchestrator:\n  max_retries: ${retries}\n  max_self_check_retries: 9\n`);
  writeConfig(7);
  const first = await serve("--config a/ipvet.yaml");
  await first.waitForStderr(/max_self_check_retries is ignored.*self_check_max_attempts/);
  expect(await ipvet("serve --port 0 --data-dir a/ipvet-data")).toMatchObject({
    status: 3,
    err: expect.stringContaining("Another ipvet server is using"),
  });
  first.child.kill("SIGTERM");
  await first.ended;

  writeConfig(1);
  await (await serve("--config a/ipvet.yaml")).waitForStderr(/in the configuration file for: max_retries/);
  expect((await json("settings")).value).toMatchObject({ max_retries: 7, self_check_max_attempts: 5 });
});

test("OS_PASSWORD completes the entry that the configuration file names", async () => {
  const { cloud, close } = await startInfrastructure();
  onTestFinished(close);
  const cloudsFile = write("named/clouds.yaml", cloud.toCloudsYaml().replace(/^ *password: .*\n/m, ""));
  write("named/ipvet.yaml", "port: 0\ncloud: lab\n");
  const env = { OS_CLIENT_CONFIG_FILE: cloudsFile, OS_PASSWORD: CREDENTIALS.lab.password };
  const { url } = await serve("--config named/ipvet.yaml", env);
  const { lines } = await createClient({ server: url, token: ADMIN_TOKEN }).doctor.run.query();
  expect(lines.map(({ code }) => code)).toContain("cloud_ok");
});

test("SIGTERM completes open long polls, and --wait continues across the restart", async () => {
  const { cloud, external, close } = await startInfrastructure();
  onTestFinished(close);
  cloud.addFloatingIps(["203.0.113.1"]);
  const env = { OS_CLOUD: "lab", OS_CLIENT_CONFIG_FILE: write("b/clouds.yaml", cloud.toCloudsYaml()) };
  const flags = `--data-dir b/data --port ${await getFreePort()}`;
  const first = await serve(flags, env);
  const api = createClient({ server: first.url, token: ADMIN_TOKEN });
  await api.settings.update.mutate({ echo_urls: [external.echoUrl] });
  const { token } = await api.probers.add.mutate({ id: "far" });
  const poll = createClient({ server: first.url, token }).agent.probeClaim.mutate({ wait_seconds: 60 });

  const waiting = start("submit 203.0.113.1 --profile self-check --wait --json");
  await waiting.waitForStderr(/No validator is working/);
  first.child.kill("SIGTERM");
  expect(await poll).toEqual({ attempt: null });
  expect((await first.ended).status).toBe(0);

  await waiting.waitForStderr(/is unavailable/);
  await serve(flags, env);
  await ipvet("runs cancel 1 --yes");
  const { status, out } = await waiting.ended;
  expect([status, JSON.parse(out)]).toMatchObject([3, { state: "cancelled", results: { skipped: 1 } }]);
});

test("creating the first admin, resetting a password and creating a token need only the database", async () => {
  const added = await ipvet("user add alice --role admin --data-dir c", { input: "the first password\n" });
  expect(added.status).toBe(0);
  const { url } = await serve("--port 0 --data-dir c", { IPVET_ADMIN_TOKEN: "" });
  const logIn = (password) =>
    createClient({ server: url, token: "none" }).auth.logIn.mutate({ name: "alice", password });
  await logIn("the first password");

  expect(await ipvet("user password alice --data-dir c", { input: "short\n" })).toMatchObject({ status: 2 });
  await ipvet("user password alice --data-dir c", { input: "the second password\r\n" });
  await logIn("the second password");
  await expect(logIn("the first password")).rejects.toThrow("wrong");

  write("token", (await ipvet("token create noc --role admin --data-dir c")).out);
  expect((await json("user list --token-file token")).value).toMatchObject([
    { name: "alice", role: "admin" },
  ]);
});
