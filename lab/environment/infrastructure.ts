import { systemClock } from "../../shared/clock.ts";
import { SimulatedCloud, type SimulatedCloudOptions } from "../cloud/simulated-cloud.ts";
import { DataPlane } from "./data-plane.ts";
import { type ExternalServices, startExternalServices } from "./external-services.ts";

/** The simulated cloud and the services around it, without ipvet. A server in any process can use `cloud.toCloudsYaml()`. */
export interface Infrastructure {
  cloud: SimulatedCloud;
  external: ExternalServices;
  dataPlane: DataPlane;
  close(): Promise<void>;
}

export async function startInfrastructure(
  options: Partial<SimulatedCloudOptions> = {},
): Promise<Infrastructure> {
  const cloud = new SimulatedCloud({ clock: systemClock, random: Math.random, ...options });
  const [external] = await Promise.all([startExternalServices(), cloud.listen()]);
  const close = async () => void (await Promise.all([cloud.close(), external.close()]));
  return { cloud, external, dataPlane: new DataPlane(cloud, external), close };
}
