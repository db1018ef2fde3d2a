import { SimulatedCloud } from "../../../../lab/cloud/simulated-cloud.ts";
import { createSeededRandom } from "../../../../lab/random.ts";
import { VirtualClock } from "../../../../lab/virtual-clock.ts";
import { createNeutron } from "../neutron.ts";
import { createCompute } from "../nova.ts";

export const ADDRESSES = ["203.0.113.1", "203.0.113.2", "203.0.113.3"];

/** The real clients on the simulated cloud and a virtual clock. `between` intercepts each request. */
export function createCloudFixture({
  between = (request, forward) => forward(request),
  cloudOptions = {},
  config = {},
} = {}) {
  const clock = new VirtualClock();
  const random = createSeededRandom(1);
  const simulated = new SimulatedCloud({ clock, random, ...cloudOptions });
  simulated.addFloatingIps(ADDRESSES);
  const slots = ["one", "two"].map((name) => ({
    portId: simulated.addPort({ name, fixedIps: ["127.0.0.1"] }).id,
    fixedIp: "127.0.0.1",
  }));
  const calls = [];
  const options = {
    clock,
    random,
    transport: async (request) => between(request, simulated.transport),
    onCall: (call) => calls.push(call),
  };
  const cloud = createNeutron({ ...simulated.getConfig(), ...config }, options);
  return {
    clock,
    simulated,
    slots,
    calls,
    cloud,
    compute: createCompute(simulated.getConfig("healer"), options),
    readFloatingIp: (index = 0) => cloud.findFloatingIp(ADDRESSES[index]),
    countRequests: (operation: string) => calls.filter((call) => call.operation === operation).length,

    /** Advances the clock by two minutes, and returns the call's result and duration. */
    async measureCall(call: Promise<unknown>) {
      const start = clock.now();
      const result = call.then(
        (value) => ({ value, ms: clock.now() - start }),
        (error) => ({ failure: error.failure, message: error.message, ms: clock.now() - start }),
      );
      await clock.advance(120_000);
      return result;
    },
  };
}
