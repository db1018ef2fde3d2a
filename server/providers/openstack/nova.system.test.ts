import { afterAll, beforeAll, onTestFinished } from "vitest";
import { describeNovaContract, type NovaFixture } from "../../../lab/cloud/testing/nova-contract.ts";
import {
  type AccessRule,
  readDocumentedAccessRules,
} from "../../../lab/openstack/documented-access-rules.ts";
import { createLabProject, type LabProject } from "../../../lab/openstack/fixture.ts";
import {
  runServerOperation,
  startBlockedMigration,
  waitForServerState,
} from "../../../lab/openstack/server-states.ts";
import { systemClock } from "../../../shared/clock.ts";
import { type Compute, createCompute } from "./nova.ts";

const OPERATION_BY_STATE = {
  stopped: "stop",
  paused: "pause",
  suspended: "suspend",
  error: "setError",
  locked: "lock",
  migrated: "migrate",
} as const;

const clients: Compute[] = [];
let lab: LabProject;
let fixture: NovaFixture;

async function createClient(accessRules: AccessRule[]): Promise<Compute> {
  const config = lab.getCloudConfig(await lab.addApplicationCredential({ accessRules }));
  const client = createCompute(config, { clock: systemClock, random: Math.random });
  clients.push(client);
  return client;
}

beforeAll(async () => {
  lab = await createLabProject({ validatorCount: 0, addressCount: 0 });
  const { image_id, flavor_id } = lab.inventory;
  const accessRules = readDocumentedAccessRules("For the healer");
  let unblock: () => void;
  fixture = {
    compute: await createClient(accessRules),
    getComputeWithoutImageAccess: () =>
      createClient(accessRules.filter(({ service }) => service !== "image")),
    imageId: image_id,
    async createServer(state) {
      const { server } = await lab.member.callCompute("POST /servers", {
        server: { name: state, imageRef: image_id, flavorRef: flavor_id, networks: "none" },
      });
      await waitForServerState(lab, server.id, "ACTIVE");
      if (state === "migrating") await startBlockedMigration(lab, server.id);
      else if (state !== "active") await runServerOperation(lab, server.id, OPERATION_BY_STATE[state]);
      unblock = lab.injectHypervisorFault(server.id, "block");
      onTestFinished(unblock);
      return server.id;
    },
    failHypervisor: (serverId) => lab.injectHypervisorFault(serverId, "fail"),
    finishAction: async () => unblock(),
  };
});
afterAll(() => Promise.all(clients.map((client) => client.close())));

describeNovaContract("the real Nova", () => fixture);
