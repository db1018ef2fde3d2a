/** Tests self-healing with the built server and real Nova. The hypervisor is fake, so tests restart agents. */
import { afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { waitFor } from "../../lab/environment/wait.ts";
import { type Deployment, deployIpvet } from "../../lab/openstack/deployment.ts";
import { readDocumentedAccessRules } from "../../lab/openstack/documented-access-rules.ts";
import { createLabProject, type LabProject } from "../../lab/openstack/fixture.ts";
import type { InventoryValidator } from "../../lab/openstack/inventory.ts";
import {
  runServerOperation,
  startBlockedMigration,
  waitForServerState,
} from "../../lab/openstack/server-states.ts";

const POLICY = {
  mode: "enforce",
  owner: "noc@example.org",
  action: "reboot",
  silence_seconds: 8,
  max_actions: 10,
  window_seconds: 1,
  cooldown_seconds: 1,
  verify_seconds: 100,
};
const HARD_REBOOT = { reboot: { type: "HARD" } };
const NEW_IMAGE_ID = "12222222-2222-4222-8222-222222222222";
const WAIT_OPTIONS = { intervalMs: 500 };

let lab: LabProject;
let ipvet: Deployment;
let healerCloud: string;
let controlAddress: string;
let queuedAddresses: string[];

beforeAll(async () => {
  lab = await createLabProject({ validatorCount: 2, fixedIpCount: 2, addressCount: 3 });
  [controlAddress, ...queuedAddresses] = lab.inventory.floating_ips.map(({ address }) => address);
  healerCloud = await lab.addApplicationCredential({
    accessRules: readDocumentedAccessRules("For the healer"),
  });
  ipvet = await deployIpvet(lab, { control_addresses: [controlAddress], heartbeat_timeout_seconds: 6 });
  return lab.close;
});

beforeEach(({ onTestFailed }) =>
  onTestFailed(async () => console.error(ipvet.getLogs(), await listItems("healing/decisions"))),
);

afterEach(async () => {
  for (const { id, finished_at } of await listItems("runs"))
    if (!finished_at) await ipvet.callApi(`POST /admin/runs/${id}/cancel`, {});
  await waitFor(
    "the runs to finish",
    async () => (await listItems("runs")).every((run) => run.finished_at),
    WAIT_OPTIONS,
  );
  for (const { id, acknowledged_at } of await listItems("healing/escalations"))
    if (!acknowledged_at) await ipvet.callApi(`POST /admin/healing/escalations/${id}/acknowledge`, {});
});

const listItems = async (path: string) => (await ipvet.callApi(`GET /admin/${path}`)).items;
const setSettleSeconds = (seconds: number) =>
  ipvet.runCommand("settings", "set", `fip_settle_seconds=${seconds}`);

/**
 * Approves a policy, kills the validator's agent, and queues work once it counts as silent. The other validator stays
 * busy with one address for the settle time, so that the second address remains queued.
 */
async function startOutage({ name, server_id }: InventoryValidator, policyChanges = {}) {
  const previousActionCount = lab.readServerActions(server_id).length;
  const policy = { ...POLICY, cloud: healerCloud, ...policyChanges };
  const { version } = await ipvet.callApi("POST /admin/healing/policies", policy);
  await ipvet.callApi(`POST /admin/healing/policies/${version}/approve`, {});
  await ipvet.killAgent(name);
  const isSilent = async () => (await ipvet.callApi("GET /admin/healing")).silent_validators.includes(name);
  await waitFor(`${name} to count as silent`, isSilent, WAIT_OPTIONS);
  await setSettleSeconds(600);
  await ipvet.callApi("POST /admin/runs", { addresses: queuedAddresses, profile: "self-check" });

  const listDecisions = async () =>
    (await listItems("healing/decisions")).filter(
      (row) => row.policy_version === version && row.validator_id === name,
    );
  return {
    /** The action requests that Nova has received since the outage began. */
    readNovaActions: () => lab.readServerActions(server_id).slice(previousActionCount),
    waitForDecision: (expected: object) =>
      waitFor(
        `a decision with ${JSON.stringify(expected)}`,
        async () =>
          (await listDecisions()).find((row) =>
            Object.entries(expected).every(([key, value]) => row[key] === value),
          ),
        WAIT_OPTIONS,
      ),
  };
}

type Outage = Awaited<ReturnType<typeof startOutage>>;

/** Starts the agent when Nova has finished, and resolves with the decision once the recovery is verified. */
async function completeRecovery({ name, server_id }: InventoryValidator, outage: Outage) {
  await outage.waitForDecision({ outcome: "proving" });
  await waitForServerState(lab, server_id, "ACTIVE");
  await setSettleSeconds(0);
  await ipvet.startAgent(name);
  const decision = await outage.waitForDecision({ outcome: "verified" });
  expect(decision).toMatchObject({ kind: "act", reason: "silent", server_id });
  expect(await listItems("healing/defects")).toContainEqual(
    expect.objectContaining({ validator_id: name, decision_ids: expect.arrayContaining([decision.id]) }),
  );
  return decision;
}

async function expectEscalation(validator_id: string, fields: object) {
  expect(await listItems("healing/escalations")).toContainEqual(
    expect.objectContaining({ validator_id, owner: POLICY.owner, acknowledged_at: null, ...fields }),
  );
}

test("a stopped server gets one hard reboot, also with a credential that cannot read action records", async () => {
  const [validator] = lab.inventory.validators;
  const accessRules = readDocumentedAccessRules("For the healer").filter(
    ({ path }) => !path.includes("os-instance-actions"),
  );
  await runServerOperation(lab, validator.server_id, "stop");
  const outage = await startOutage(validator, { cloud: await lab.addApplicationCredential({ accessRules }) });

  const { action, request_id } = await completeRecovery(validator, outage);
  expect(action).toBe("reboot");
  expect(outage.readNovaActions()).toEqual([
    { server_id: validator.server_id, body: HARD_REBOOT, status: 202, request_id },
  ]);
});

test.each([
  ["lock", "unlock", { reason: "server_locked", detail: null }],
  ["pause", "unpause", { reason: "server_not_ready", detail: "The server state is PAUSED." }],
] as const)("after a %s, the healer escalates and sends no action", async (operation, inverse, obstacle) => {
  const [validator] = lab.inventory.validators;
  await runServerOperation(lab, validator.server_id, operation);
  const outage = await startOutage(validator);
  onTestFinished(async () => {
    await ipvet.startAgent(validator.name);
    await runServerOperation(lab, validator.server_id, inverse);
  });

  await outage.waitForDecision({ kind: "escalate", ...obstacle });
  await expectEscalation(validator.name, { blocking: false, ...obstacle });
  expect(outage.readNovaActions()).toEqual([]);
});

test("a migrating server is escalated, and rebooted only after the migration is confirmed", async () => {
  const [, validator] = lab.inventory.validators;
  const finishMigration = await startBlockedMigration(lab, validator.server_id);
  const outage = await startOutage(validator);

  const obstacle = { reason: "server_not_ready", detail: "The server state is resize_migrating." };
  await outage.waitForDecision({ kind: "escalate", ...obstacle });
  await expectEscalation(validator.name, { blocking: false, ...obstacle });
  await finishMigration();
  await lab.admin.callCompute(`POST /servers/${validator.server_id}/action`, { confirmResize: null });

  const { request_id } = await completeRecovery(validator, outage);
  expect(outage.readNovaActions()).toMatchObject([
    { body: { confirmResize: null } },
    { body: HARD_REBOOT, status: 202, request_id },
  ]);
});

test("a rebuild replaces the image, and keeps the port and the user data", async () => {
  const [validator] = lab.inventory.validators;
  const { server_id, port_id, fixed_ips } = validator;
  const user_data = btoa("#cloud-config\n");
  await lab.member.callCompute(`POST /servers/${server_id}/action`, {
    rebuild: { imageRef: lab.inventory.image_id, user_data },
  });
  await waitForServerState(lab, server_id, "ACTIVE");
  const unblock = lab.injectHypervisorFault(server_id, "block");
  const outage = await startOutage(validator, { action: "rebuild", image_id: NEW_IMAGE_ID });

  await waitForServerState(lab, server_id, "REBUILD", "rebuild_spawning");
  await outage.waitForDecision({ outcome: "restarting" });
  unblock();
  const { action, request_id } = await completeRecovery(validator, outage);
  expect(action).toBe("rebuild");
  expect(outage.readNovaActions()).toEqual([
    { server_id, body: { rebuild: { imageRef: NEW_IMAGE_ID } }, status: 202, request_id },
  ]);
  expect((await lab.admin.callCompute(`GET /servers/${server_id}`)).server).toMatchObject({
    image: { id: NEW_IMAGE_ID },
    "OS-EXT-SRV-ATTR:user_data": user_data,
  });
  const { port } = await lab.member.callNetwork(`GET /ports/${port_id}`);
  expect(port.device_id).toBe(server_id);
  expect(port.fixed_ips.map(({ ip_address }) => ip_address).sort()).toEqual(fixed_ips.toSorted());
});

test("a rebuild that Nova accepts and then fails is escalated, although the server stays ACTIVE", async () => {
  const [validator] = lab.inventory.validators;
  const accessRules = readDocumentedAccessRules("For the healer").filter(
    ({ service }) => service !== "image",
  );
  const cloud = await lab.addApplicationCredential({ accessRules });
  const outage = await startOutage(validator, { cloud, action: "rebuild", image_id: NEW_IMAGE_ID });
  onTestFinished(() => ipvet.startAgent(validator.name));

  const { request_id, detail } = await outage.waitForDecision({
    outcome: "failed",
    outcome_reason: "action_failed",
  });
  expect(detail).toMatch(/^The server is ACTIVE\./);
  await expectEscalation(validator.name, { reason: "action_failed", blocking: true, detail });
  expect(outage.readNovaActions()).toMatchObject([{ status: 202, request_id }]);
});
