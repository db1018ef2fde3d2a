/**
 * The database drill with `ipvet serve` as a separate process and a real PostgreSQL. The simulated drill only makes
 * transactions fail; here the server also loses its connections and the leader lock, and calls a real webhook.
 */
import { expect, onTestFinished, test } from "vitest";
import { ADMIN_TOKEN, createTerminal } from "../../cli/testing/ipvet.ts";
import { createClient } from "../../client/index.ts";
import { startReceiver } from "../../server/notify/testing/receiver.ts";
import { createLog } from "../../shared/log.ts";
import { Fleet } from "../environment/fleet.ts";
import { startInfrastructure } from "../environment/infrastructure.ts";
import { waitFor } from "../environment/wait.ts";
import { getFreePort } from "../free-port.ts";
import { startPostgres } from "../postgres.ts";

const ADDRESSES = Array.from({ length: 250 }, (_, index) => `203.0.113.${index + 1}`);
const CONTROL = "198.51.100.1";
const POLICY = {
  mode: "enforce",
  owner: "noc@example.org",
  cloud: "healer",
  silence_seconds: 5,
  max_actions: 1,
  window_seconds: 900,
  cooldown_seconds: 1,
  verify_seconds: 60,
};

async function startInstallation(env) {
  const infrastructure = await startInfrastructure({ delays: { rebootMs: 1000 } });
  onTestFinished(infrastructure.close);
  const { cloud, external } = infrastructure;
  cloud.addFloatingIps([CONTROL, ...ADDRESSES]);
  const actions = [];
  cloud.on("action", (action) => actions.push(action));

  const webhook = await startReceiver();
  const shell = createTerminal();
  shell.write("clouds.yaml", cloud.toCloudsYaml());
  const config = {
    port: await getFreePort(),
    data_dir: ".",
    cloud: "lab",
    webhooks: [{ url: webhook.url, secret: "a-secret-for-the-drill", events: ["escalation_raised"] }],
    orchestrator: {
      echo_urls: [external.echoUrl],
      control_addresses: [CONTROL],
      heartbeat_timeout_seconds: 4,
      // Slow enough for the queue to outlast the drill.
      fip_settle_seconds: 2,
    },
  };
  shell.write("ipvet.json", JSON.stringify(config));
  const server = await shell.serve("--config ipvet.json", env);

  const api = createClient({ server: server.url, token: ADMIN_TOKEN });
  const fleet = new Fleet(infrastructure, { url: server.url, api }, createLog("silent"));
  onTestFinished(() => fleet.close());
  const [v1] = await Promise.all(["v1", "v2", "v3"].map((id) => fleet.addValidator(id)));
  await fleet.waitUntilConnected();
  const { version } = await api.healing.policies.add.mutate(POLICY);
  await api.healing.policies.approve.mutate({ version });
  await api.runs.create.mutate({ addresses: ADDRESSES, profile: "self-check" });

  const waitForDecision = (field, value) =>
    waitFor(`a decision whose ${field} is ${value}`, async () => {
      const { items } = await api.healing.decisions.list.query({});
      return items.find((item) => item[field] === value);
    });
  return { api, shell, server, webhook, actions, v1, waitForDecision };
}

test("while PostgreSQL is stopped, self-healing takes no action and calls the owner's webhook once", async () => {
  const postgres = await startPostgres({ durable: false });
  onTestFinished(postgres.remove);
  const { api, shell, actions, v1, webhook, server, waitForDecision } = await startInstallation({
    IPVET_DATABASE_URL: postgres.url,
  });
  await Promise.all([v1.stop(), postgres.stop("immediate")]);
  const triggeredAt = Date.now() + 2 * POLICY.silence_seconds * 1000;

  const [{ json }] = await webhook.waitForRequests(1);
  expect(json.payload).toMatchObject({ reason: "database_down", owner: POLICY.owner });
  await server.waitForStderr(/"reason":"database_down".*escalation_raised/);
  await waitFor("twice silence_seconds to elapse", async () => Date.now() > triggeredAt);
  expect(actions).toEqual([]);

  await postgres.start();
  await server.waitForStderr(/escalation_recorded/);
  expect((await api.healing.escalations.list.query({})).items).toMatchObject([
    { reason: "database_down", raised_at: json.at },
  ]);
  expect((await waitForDecision("outcome", "verified")).evidence.server_up_seconds).toBeGreaterThanOrEqual(
    POLICY.silence_seconds,
  );
  expect(webhook.requests).toHaveLength(1);

  // Only `ipvet serve` resolves the off file against `data_dir`.
  shell.write("healing.off", "");
  expect((await api.healing.status.query()).switches.file).toBe(true);
});
