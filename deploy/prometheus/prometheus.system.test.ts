import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { startTestEnvironment } from "../../lab/environment/environment.ts";
import { waitForRun } from "../../lab/environment/wait.ts";
import { startPostgres } from "../../lab/postgres.ts";
import { parseSamples } from "../../server/metrics/testing/samples.ts";
import { createLog } from "../../shared/log.ts";

function runPromtool(args, input) {
  const { status, stdout, stderr } = spawnSync("promtool", args.split(" "), {
    cwd: "deploy/prometheus",
    input,
  });
  expect(status, `${stdout}${stderr}`).toBe(0);
}

test("the example configuration is valid, and the alert rule tests pass", () => {
  runPromtool("check config --syntax-only prometheus.yml");
  runPromtool("test rules alerts.test.yml");
});

test("a real server's metrics are valid, include every alert's series, and are served during a database outage", async () => {
  const postgres = await startPostgres({ durable: false });
  onTestFinished(postgres.remove);
  const environment = await startTestEnvironment({
    server: { databaseUrl: postgres.url },
    log: createLog("silent"),
  });
  onTestFinished(environment.close);
  const { api, cloud, fleet, server } = environment;
  cloud.addFloatingIps(["203.0.113.1"]);
  await fleet.addValidator("v1");
  await waitForRun(
    api,
    (await api.runs.create.mutate({ addresses: ["203.0.113.1"], profile: "self-check" })).id,
  );
  const createViewerToken = (name) => api.tokens.create.mutate({ name, role: "viewer" });
  const [current, revoked] = [await createViewerToken("current"), await createViewerToken("revoked")];
  const scrape = ({ token }) =>
    fetch(`${server.url}/metrics`, { headers: { authorization: `Bearer ${token}` } });

  const text = await (await scrape(revoked)).text();
  runPromtool("check metrics", text);
  expect(parseSamples(text)).toMatchObject({
    ipvet_leader: 1,
    'ipvet_results_total{result="pass"}': 1,
    'ipvet_cloud_calls_total{service="network",operation="attach",outcome="ok"}': 1,
  });
  const alertSeries = readFileSync("deploy/prometheus/alerts.yml", "utf8").match(/ipvet_\w+({\w+="\w+"})?/g);
  expect(alertSeries.filter((series) => !text.includes(`\n${series}`))).toEqual([]);
  await api.tokens.revoke.mutate({ id: revoked.id });
  expect((await scrape(revoked)).status).toBe(401);

  await postgres.stop("immediate");
  // The first scrape may find the tokens still in memory.
  await (await scrape(current)).text();
  const outageSamples = parseSamples(await (await scrape(current)).text());
  expect(outageSamples).toMatchObject({ ipvet_database_up: 0, 'ipvet_results_total{result="pass"}': 1 });
  expect(outageSamples).not.toHaveProperty("ipvet_slots_working");
  expect((await scrape(revoked)).status).toBe(503);

  await postgres.start();
  const isUp = async () => parseSamples(await (await scrape(current)).text()).ipvet_database_up;
  await expect.poll(isUp, { timeout: 30_000 }).toBe(1);
});
