import { beforeEach } from "vitest";
import { createCloudFixture } from "../../server/providers/openstack/testing/cloud-fixture.ts";
import { IMAGE_ID, type SimulatedServer } from "./nova-api.ts";
import { describeNovaContract, type NovaFixture, type ServerState } from "./testing/nova-contract.ts";

const ACTION_MS = 20_000;
const SERVERS: Record<ServerState, Partial<SimulatedServer>> = {
  active: {},
  stopped: { status: "SHUTOFF" },
  paused: { status: "PAUSED" },
  suspended: { status: "SUSPENDED" },
  error: { status: "ERROR" },
  locked: { locked: true },
  migrating: { taskState: "resize_migrating" },
  migrated: { status: "VERIFY_RESIZE" },
};

let fixture: NovaFixture;

beforeEach(() => {
  const { compute, clock, simulated } = createCloudFixture({
    cloudOptions: { delays: { rebootMs: ACTION_MS, rebuildMs: ACTION_MS } },
  });
  fixture = {
    compute,
    async getComputeWithoutImageAccess(serverId) {
      simulated.nova.actionFaults.set(serverId, "image_access");
      return compute;
    },
    imageId: IMAGE_ID,
    createServer: async (state) => simulated.addServer(SERVERS[state]).id,
    failHypervisor: (serverId) => simulated.nova.actionFaults.set(serverId, "hypervisor"),
    finishAction: () => clock.advance(ACTION_MS),
  };
});

describeNovaContract("the simulated Nova", () => fixture);
