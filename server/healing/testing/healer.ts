/** The test harness with self-healing enabled: three validators, a control address and queued addresses. */
import { getIp, getIpRange, startHarness } from "../../testing/harness.ts";
import { createHealingHost } from "../host.ts";

export const POLICY = {
  mode: "enforce",
  owner: "noc@example.org",
  action: "reboot",
  cloud: "healer",
  silence_seconds: 40,
  max_actions: 2,
  window_seconds: 200,
  cooldown_seconds: 20,
  verify_seconds: 50,
};
export const CONTROL = getIp(200);

export async function startHealingHarness({ policy = {}, healingVariable = "", queued = 10 } = {}) {
  const messages = [];
  const actions = [];
  let host = null;
  const healing = {
    getSwitches: () => host?.getSwitches() ?? { variable: false, file: false },
    getWarnings: (policy) => host.getWarnings(policy),
  };
  const harness = await startHarness({
    validators: 3,
    settings: { control_addresses: [CONTROL] },
    server: { healing, notify: (message) => messages.push(message) },
  });
  const { cloud } = harness;
  host = createHealingHost({ ...harness.location, healingVariable }, harness.context.provider);
  cloud.on("action", (action) => actions.push(action));

  const helpers = {
    messages,
    actions,
    listRecords: async (path) => (await harness.call(`GET /admin/healing/${path}`)).items.reverse(),
    getHealingStatus: () => harness.call("GET /admin/healing"),
    /** Formats each decision like "v1 act silent". */
    summarizeDecisions: async () =>
      (await harness.listRecords("decisions")).map(
        (decision) => `${decision.validator_id} ${decision.kind} ${decision.reason}`,
      ),
    getNovaServer: ({ port }) => cloud.nova.servers.get(port.serverId),
    async applyPolicy(changes) {
      const { version } = await harness.call("POST /admin/healing/policies", { ...POLICY, ...changes });
      return harness.call(`POST /admin/healing/policies/${version}/approve`);
    },
    async silenceValidator(validator, seconds = 50) {
      validator.silent = true;
      await harness.wait(seconds);
    },
    /** Resumes the agent, which passes the control address and then a queued address. */
    async recoverValidator(validator) {
      validator.silent = false;
      for (const _ of ["control", "queued"]) {
        await validator.completeAttempt();
        await harness.wait(1);
      }
    },
  };
  if (policy) await helpers.applyPolicy(policy);
  if (queued > 0) await harness.submit(getIpRange(1, queued));
  return Object.assign(harness, helpers);
}
