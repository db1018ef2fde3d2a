import { afterAll, beforeAll } from "vitest";
import { SimulatedCloud } from "../../../lab/cloud/simulated-cloud.ts";
import { systemClock } from "../../../shared/clock.ts";
import { createSuiteDirectory } from "../../testing/suite-directory.ts";
import { describeContract, type Site } from "./testing/contract.ts";

const tempDirectory = createSuiteDirectory();
const simulated = new SimulatedCloud({ clock: systemClock, random: Math.random });
let site: Site;

beforeAll(async () => {
  const addresses = [1, 2, 3, 4, 5].map((host) => `203.0.113.${host}`);
  simulated.addFloatingIps(addresses);
  await simulated.listen();
  site = {
    cloudsFile: tempDirectory.write("clouds.yaml", simulated.toCloudsYaml()),
    addresses,
    slots: ["192.0.2.10", "192.0.2.11"].map((fixedIp) => {
      const { id, serverId } = simulated.addPort({ fixedIps: [fixedIp] });
      return { portId: id, fixedIp, serverId };
    }),
    twoIpPort: simulated.addPort({ fixedIps: ["192.0.2.12", "192.0.2.13"] }),
    sharedAddress: simulated.sharedAddress,
  };
});
afterAll(() => simulated.close());

describeContract("the simulated cloud over HTTP", () => site);
