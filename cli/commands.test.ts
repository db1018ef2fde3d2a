/** The client commands against a complete test environment. The tests share state and run in order. */
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { startTestEnvironment, type TestEnvironment } from "../lab/environment/environment.ts";
import { DNSBL_ZONE } from "../lab/environment/external-services.ts";
import { raiseNotice } from "../server/scheduler/notices.ts";
import { EXAMPLE_POLICY } from "../shared/contracts/healing.ts";
import { createTerminal } from "./testing/ipvet.ts";

const { ipvet, json, start, write, env, directory } = createTerminal();
const toIp = (host) => `203.0.113.${host}`;
let lab: TestEnvironment;

beforeAll(async () => {
  lab = await startTestEnvironment();
  Object.assign(env, { IPVET_SERVER: lab.server.url, IPVET_TOKEN: lab.token });
  lab.cloud.addFloatingIps([0, 1, 2, 3, 4, 5].map(toIp));
  lab.cloud.customerAttach(toIp(5));
  lab.external.defects.set(toIp(4), { listed: true });
  await lab.fleet.addValidator("v1");
  await lab.fleet.waitUntilConnected();
});
afterAll(() => lab.close());

test("submit --wait finishes a run, and status explains its results", async () => {
  const checks = [{ id: "spam", kind: "dnsbl", zone: DNSBL_ZONE, resolver: lab.external.resolver }];
  write("spam.yaml", JSON.stringify({ name: "spam", checks }));
  expect((await ipvet("profile put spam.yaml")).status).toBe(0);

  const { status, value } = await json("submit --from-cloud --profile spam --name first --wait");
  expect(status).toBe(1);
  expect(value).toMatchObject({ id: 1, state: "done", accepted: 5, results: { pass: 4, fail: 1 } });
  const [run, failedStatus, passing, overall] = await Promise.all([
    ipvet("status 1"),
    ipvet(`status ${toIp(4)}`),
    json(`status ${toIp(0)}`),
    ipvet("status"),
  ]);
  expect(run).toMatchObject({
    status: 1,
    out: expect.stringMatching(/fail +1 +dnsbl_listed: .*\n +203\.0\.113\.4/),
  });
  expect(failedStatus).toMatchObject({
    status: 1,
    out: expect.stringContaining("fail. The address is on a DNS block list."),
  });
  expect(passing).toMatchObject({ status: 0, value: { result: "pass", checks: [{ id: "spam" }] } });
  expect(overall).toMatchObject({ status: 0, out: expect.stringContaining("1 of 1 working") });
});

test("address and prefix exports contain only passing addresses by default, and CSV contains all", async () => {
  const [passingOnly, all, failed, csv, missing] = await Promise.all(
    [
      "1 --format prefixes",
      "1 --format prefixes --all",
      "--result fail,skipped --format addresses",
      "1 --format csv",
      "9",
    ].map((flags) => ipvet(`export ${flags}`)),
  );
  expect(passingOnly).toMatchObject({
    status: 0,
    out: "203.0.113.0/30\n",
    err: expect.stringContaining("4 of 5"),
  });
  expect(all.out).toBe("203.0.113.0/30\n203.0.113.4/32\n");
  expect(failed.out).toBe("203.0.113.4\n");
  expect(csv.out.trim().split("\n")).toHaveLength(6);
  expect(missing).toMatchObject({ status: 2, out: "" });

  await ipvet("export 1 --output run.xlsx");
  expect((await json("submit run.xlsx --dry-run")).value).toMatchObject({
    count: 5,
    files: [{ format: "xlsx" }],
  });
});

test("--skip-invalid does not skip an exclusion", async () => {
  expect(await ipvet("submit 203.0.113.64/30 !203.0.113.066 --dry-run --skip-invalid")).toMatchObject({
    status: 2,
    err: expect.stringContaining("cannot be skipped"),
  });
});

test("an interrupted export keeps the existing file", async () => {
  const failingServer = createServer(({ url }, response) => {
    if (url.startsWith("/trpc")) return response.end(JSON.stringify({ result: { data: { caveats: [] } } }));
    response
      .writeHead(200, { "content-disposition": "attachment" })
      .write("address\n", () => response.destroy());
  }).listen(0, "127.0.0.1");
  await once(failingServer, "listening");
  onTestFinished(() => void failingServer.close());
  const existingFile = write("out/all.csv", "earlier");

  const { status, err } = await ipvet(
    `export --result fail --output out/all.csv --server http://127.0.0.1:${failingServer.address().port}`,
  );
  expect([status, err]).toEqual([3, expect.stringContaining("was interrupted")]);
  expect(readFileSync(existingFile, "utf8")).toBe("earlier");
  expect(readdirSync(join(directory, "out"))).toEqual(["all.csv"]);
});

test("recheck --wait waits for the addresses that match its filter", async () => {
  lab.external.defects.clear();
  expect(await json("recheck --run 1 --result fail --wait")).toMatchObject({
    status: 0,
    value: { accepted: 1, results: { pass: 1 } },
  });
  expect(await json(`recheck ${toIp(0)} 198.51.100.1 --wait`)).toMatchObject({
    value: { accepted: 1 },
    err: expect.stringContaining("never been submitted: 1 (198.51.100.1)."),
  });
  expect(await ipvet("recheck 1")).toMatchObject({ status: 2, err: expect.stringContaining("--run 1") });
  await ipvet(`recheck ${toIp(0)}`);
  expect((await json(`status ${toIp(0)} --wait`)).value).toMatchObject({ state: "done", result: "pass" });
});

test("--wait includes addresses queued by another run, and prints what blocks them", async () => {
  await ipvet("fleet drain v1");
  await ipvet(`submit ${toIp(1)} ${toIp(5)} --profile self-check`);
  await ipvet("runs pause 2");
  expect((await ipvet(`status ${toIp(1)}`)).out).toContain("queued. Its run is paused.");

  const waiting = start(`submit ${toIp(1)} ${toIp(2)} ${toIp(5)} --profile spam --wait --json`);
  await waiting.waitForStderr(/Run 2 is paused/);
  await Promise.all([ipvet("runs resume 2"), ipvet("fleet undrain v1")]);
  const { status, out, err } = await waiting.ended;
  expect([status, err]).toEqual([3, expect.stringContaining("1 address skipped, and so not tested")]);
  expect(JSON.parse(out)).toMatchObject({
    accepted: 1,
    already_queued: 2,
    already_queued_results: { pass: 1, skipped: 1 },
  });
  expect((await json("runs compare 1 2")).value).toMatchObject({ unchanged: 1, only_after: 1 });
});

test("destructive commands require --yes without a terminal", async () => {
  const lines = [
    "queue delete --all",
    "fleet remove v1",
    "fleet token v1",
    "profile remove spam",
    "token revoke lab",
  ];
  for (const result of await Promise.all(lines.map((line) => ipvet(line))))
    expect(result).toMatchObject({ status: 2, err: expect.stringContaining("Pass --yes") });
  expect((await json("queue delete 203.0.113.0-2 --yes")).value).toEqual({ deleted: 3, releasing: 0 });
  expect((await json("queue list")).value.items.map(({ address }) => address)).toEqual([3, 4, 5].map(toIp));
});

test("a settings update is atomic and writes an audit event", async () => {
  expect((await ipvet("settings set max_retries=4 lease_seconds=1")).status).toBe(2);
  const { value } = await json(`settings set fip_settle_seconds=1 control_addresses=${toIp(0)},${toIp(1)}`);
  expect(value).toMatchObject({
    max_retries: 3,
    fip_settle_seconds: 1,
    control_addresses: [toIp(0), toIp(1)],
  });
  expect((await ipvet("events --audit --limit 1")).out).toContain("fip_settle_seconds");
});

test("an insufficient role or an invalid token exits 3", async () => {
  write("viewer", (await ipvet("token create watcher --role viewer")).out);
  expect(await ipvet("hold lift --token-file viewer")).toMatchObject({
    status: 3,
    err: expect.stringContaining("role operator"),
  });
  expect(await ipvet(`submit ${toIp(0)}`, { with: { IPVET_TOKEN: "wrong" } })).toMatchObject({
    status: 3,
    err: expect.stringContaining("does not accept this token"),
  });
});

test("a healing policy is proposed, approved and switched off", async () => {
  write("policy.yaml", JSON.stringify(EXAMPLE_POLICY));
  const { version } = (await json("healing propose policy.yaml")).value;
  expect((await json(`healing approve ${version}`)).value.in_force).toBe(true);
  expect((await ipvet("healing")).out).toMatch(/Mode +observe/);
  await ipvet("healing off");
  expect((await json("healing status")).value.mode).toBe("off");
});

test("a reported fault stays open until it is cleared", async () => {
  const { id, kind } = (await json("healing report-fault tampered --intrusion")).value;
  expect(kind).toBe("suspected_intrusion");
  expect((await ipvet("healing")).out).toContain("tampered");
  expect((await ipvet(`healing clear-fault ${id} --note fixed`)).status).toBe(0);
  expect((await json("healing")).value.faults).toEqual([]);
});

test("an unknown run, address or file extension exits 2", async () => {
  const errorByCommand = {
    "recheck --run 99": "no run 99",
    "recheck 192.0.2.1-2": "No address of the list",
    "queue delete --run 99 --yes": "no run 99",
    "export 1 --output report.pdf": "Give --format",
  };
  for (const [line, cause] of Object.entries(errorByCommand))
    expect(await ipvet(line)).toMatchObject({ status: 2, err: expect.stringContaining(cause) });
});

test("a repeated option is rejected unless it is a list option", async () => {
  const commandLines = [
    "token create t --role viewer --role admin",
    "export --run 1 --run 2",
    "export 1 --run 2",
  ];
  for (const result of await Promise.all(commandLines.map((line) => ipvet(line))))
    expect(result).toMatchObject({ status: 2, out: "", err: expect.stringContaining("once") });
  expect((await ipvet("export --result pass --result skipped --format addresses")).out).toContain(toIp(5));
});

test("the doctor exits 1 on a red line", async () => {
  expect(await ipvet("doctor")).toMatchObject({
    status: 0,
    out: expect.stringMatching(/green +validator +v1/),
  });
  await Promise.all([ipvet("fleet add-site far"), ipvet("fleet add-site near")]);
  expect(await ipvet("doctor")).toMatchObject({
    status: 1,
    out: expect.stringMatching(/red +site +far, near: .*\n +→ Start it/),
  });
});

test.each([
  ["queue list --validator v01", /Nothing matches --validator v01\. Known validators: v1\./],
  ["recheck --site fra", /Nothing matches --site fra\. Known sites: far, near\./],
  ["export --reason typo", /Nothing matches --reason typo\. Known reasons: .*passed/],
  ["events --type typo", /Nothing matches --type typo\. Types of recent events: .*run_finished/],
  ["queue list --validator v1 --site far --reason passed", /^No address matches\.\n$/],
])("%s prints why nothing matches", async (line, message) => {
  expect(await ipvet(line)).toMatchObject({ status: 0, err: expect.stringMatching(message) });
});

test("a prefix with host bits is rejected, by the API too", async () => {
  const prefix = `${toIp(5)}/24`;
  const cause = "one host or its whole network";
  expect(await ipvet(`recheck --prefix ${prefix}`)).toMatchObject({
    status: 2,
    err: expect.stringContaining(cause),
  });
  await expect(lab.api.ips.clear.mutate({ prefix })).rejects.toThrow(cause);
});

test("an agent with a token of the other role exits, and records no heartbeat", async () => {
  const { id } = lab.cloud.addPort({ fixedIps: ["10.3.0.1"] });
  const validator = await lab.api.validators.add.mutate({ id: "mixed", port_id: id });
  const prober = await lab.api.probers.add.mutate({ id: "mixed" });
  for (const [command, owner, { token }] of [
    ["validator", "prober", prober],
    ["prober", "validator", validator],
  ])
    expect(await ipvet(command, { with: { IPVET_TOKEN: token } })).toMatchObject({
      status: 3,
      err: expect.stringContaining(`The token belongs to the ${owner} mixed.`),
    });
  const { lines } = await lab.api.doctor.run.query();
  expect(
    lines.filter(({ subject, code }) => subject === "mixed" && code === "agent_never_seen"),
  ).toHaveLength(2);
  await lab.api.validators.remove.mutate({ id: "mixed" });
  await lab.api.probers.remove.mutate({ id: "mixed" });
});

test("submit and status list offline sites and the command to drain them", async () => {
  await ipvet("fleet drain v1");
  const { value, err } = await json(`submit ${toIp(0)}`);
  expect(err).toContain("not online: far, near. To continue without it: ipvet fleet drain far.");
  await ipvet("fleet drain far");
  expect((await ipvet("fleet list")).out).toMatch(/far +unregistered \(never seen\), drained/);
  expect((await ipvet(`status ${value.id}`)).out).toContain("not online: near.");
  await ipvet(`runs cancel ${value.id} --yes`);
  await ipvet("fleet undrain v1");
});

test("fleet commands resolve a validator or site id before asking for confirmation", async () => {
  const { id } = lab.cloud.addPort({ fixedIps: ["10.2.0.1", "10.2.0.2"] });
  expect((await ipvet(`fleet add far --port ${id}`)).err).toContain("Slots: 10.2.0.2.");
  expect((await ipvet("fleet remove nobody")).err).toContain("There is no validator or site nobody.");
  await Promise.all([ipvet("fleet remove near --yes"), ipvet("fleet remove far --site --yes")]);
  expect((await json("fleet")).value).toMatchObject({ validators: [{ id: "far" }, { id: "v1" }], sites: [] });
});

test("a notice prints its evidence as a table", async () => {
  const evidence = { seen_address: toIp(9), request_ids: ["req-1", "req-2"] };
  await lab.server.context.writer.run((tx) => raiseNotice(tx, "validator_self_check", "v1", evidence));
  expect((await ipvet("notices")).out).toContain("SEEN_ADDRESS  REQUEST_IDS\n203.0.113.9   req-1,req-2");
  await ipvet("notices dismiss validator_self_check:v1");
  expect((await json("notices")).value).toEqual([]);
});

test("fleet register writes each VM's setup file once, with mode 0600", async () => {
  lab.cloud.addPort({ name: "vm-1", fixedIps: ["10.1.0.1", "10.1.0.2", "10.1.0.3"] });
  const line = "fleet register --name vm-* --output-dir vms --agent-server https://ipvet.example.org";
  const { status, out, err } = await ipvet(line);
  expect([status, out]).toEqual([0, expect.stringMatching(/vm-1 +new +10.1.0.2,10.1.0.3 +10.1.0.1/)]);

  const file = join(directory, "vms/vm-1.yaml");
  const text = readFileSync(file, "utf8");
  const files = Object.fromEntries(parse(text).write_files.map(({ path, content }) => [path, content]));
  const token = files["/etc/ipvet/token"].trim();
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(out + err).not.toContain(token);
  expect(files["/etc/ipvet/agent.env"]).toBe("IPVET_SERVER=https://ipvet.example.org\n");
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`${lab.server.url}/agent/v1/heartbeat`, { method: "POST", headers });
  expect((await response.json()).slots).toEqual(["10.1.0.2", "10.1.0.3"]);

  expect((await ipvet(line)).err).toContain("0 validators registered, 1 known already");
  expect(readFileSync(file, "utf8")).toBe(text);
});

test("a setup file includes the CA certificate, but not a private key from the same PEM file", async () => {
  lab.cloud.addPort({ name: "own-ca", fixedIps: ["10.3.0.1"] });
  const formatPem = (kind, text) => `-----BEGIN ${kind}-----\n${text}\n-----END ${kind}-----\n`;
  const line = "fleet register --name own-ca --agent-server https://ipvet.example.org --ca-file ca.pem";
  write("ca.pem", formatPem("PRIVATE KEY", "a2V5"));
  expect(await ipvet(line)).toMatchObject({ status: 2, err: expect.stringContaining("no certificate") });

  write(
    "ca.pem",
    (formatPem("PRIVATE KEY", "a2V5") + formatPem("CERTIFICATE", "Y2E=")).replaceAll("\n", "\r\n"),
  );
  const { write_files } = parse((await ipvet(line)).out);
  expect(Object.fromEntries(write_files.map(({ path, content }) => [path, content]))).toMatchObject({
    "/opt/ipvet/ca.pem": formatPem("CERTIFICATE", "Y2E="),
    "/etc/ipvet/agent.env": expect.stringContaining("NODE_EXTRA_CA_CERTS=/opt/ipvet/ca.pem\n"),
    "/opt/ipvet/install": expect.stringContaining("--cacert /opt/ipvet/ca.pem "),
  });
});

test("a run's exports warn about addresses that later failed in another run", async () => {
  const [passing, listed] = [40, 41].map(toIp);
  const checks = [{ id: "spam", kind: "dnsbl", zone: DNSBL_ZONE, resolver: lab.external.resolver }];
  write("listed.yaml", JSON.stringify({ name: "listed", checks }));
  await ipvet("profile put listed.yaml");
  lab.cloud.addFloatingIps([passing, listed]);
  const { id } = (await json(`submit ${passing} ${listed} --profile listed --wait`)).value;
  lab.external.defects.set(listed, { listed: true });
  await ipvet(`submit ${listed} --profile listed --wait`);

  const [overall, narrowed] = await Promise.all([
    ipvet(`export ${id} --format addresses`),
    ipvet(`export ${id} --format addresses --prefix ${passing}`),
  ]);
  const failed = `in another, whose result is the one in the registry: 1 (${listed}).`;
  expect(overall.out).toBe(`${passing}\n${listed}\n`);
  expect(overall.err).toContain(failed);
  for (const format of ["html", "netbox"])
    expect((await ipvet(`export ${id} --format ${format}`)).err).toContain(failed);
  expect((await ipvet("export --format prefixes")).err).toMatch(/server-side checks only.*203.0.113.40/);
  expect((await ipvet(`export ${id} --format html`)).out).toContain(failed);
  expect(narrowed.err).not.toContain("in another");
  expect(narrowed.err).toContain(`not verified in the cloud: 1 (${passing}).`);
  await ipvet(`settings set control_addresses=${passing}`);
  expect(await ipvet(`export ${id} --safe --format addresses`)).toMatchObject({
    out: "",
    err: expect.stringMatching(/Left out\. Passing in this run.*0 addresses can be given out\./s),
  });
  const exportPrefixes = async (filter = "") => (await ipvet(`export ${id} --format prefixes${filter}`)).err;
  expect(await exportPrefixes()).toContain(`control_addresses: 1 (${passing}).`);
  expect(await exportPrefixes(` --prefix ${listed}`)).not.toContain("control");
  expect(await ipvet(`recheck --run ${id} --wait`)).toMatchObject({
    out: expect.stringMatching(/^1 pass, 1 fail\n.*203.0.113.41 +fail +dnsbl_listed/s),
    err: expect.not.stringContaining("warning"),
  });
  const unknownAddress = toIp(42);
  expect((await ipvet(`recheck ${passing} ${unknownAddress} --run ${id} --wait`)).err).toContain(
    `or are not in run ${id}: 1 (${unknownAddress}).`,
  );
  await lab.api.profiles.put.mutate({ name: "listed", checks: [] });
  expect((await ipvet(`recheck --run ${id} --wait`)).err).toContain("The profile listed has changed");
});
