/** Floating IPs and ports: their API state, and the data plane state that follows after a delay. */
import { createResourceId, parseResourceIndex } from "./api.ts";
import type { DelayScheduler } from "./delays.ts";

export interface SlotAddress {
  readonly portId: string;
  readonly fixedIp: string;
}

export interface SimulatedSlot extends SlotAddress {
  /** According to the API. */
  attached: SimulatedFloatingIp | null;
  /** According to the router. */
  routedIp: SimulatedFloatingIp | null;
  changeCount: number;
}

export interface SimulatedFloatingIp {
  readonly index: number;
  readonly address: string;
  slot: SimulatedSlot | null;
  routedSlot: SimulatedSlot | null;
  revision: number;
  status: "ACTIVE" | "DOWN";
  forwarded: boolean;
  networkId: string;
  qosPolicyId: string | null;
}

export type FloatingIpSpec = Partial<Pick<SimulatedFloatingIp, "forwarded" | "networkId" | "qosPolicyId">>;

export interface SimulatedPort {
  readonly id: string;
  name: string;
  serverId: string;
  deviceOwner: string;
  networkId: string;
  securityGroupIds: string[];
  enabled: boolean;
  dnsName: string;
  /** The external network that the port's router reaches, if any. */
  externalNetworkId: string | null;
  readonly fixedIps: string[];
  readonly slots: Map<string, SimulatedSlot>;
}

export type PortSpec = Partial<Omit<SimulatedPort, "slots">> & { fixedIps: string[] };

const PRIVATE_NETWORK_ID = createResourceId("network", 0);
export const EXTERNAL_NETWORK_ID = createResourceId("network", 1);
export const SECOND_EXTERNAL_NETWORK_ID = createResourceId("network", 2);
export const ROUTER_ID = createResourceId("router", 0);
export const SECURITY_GROUP_ID = createResourceId("group", 0);

export class Network {
  readonly floatingIps: SimulatedFloatingIp[] = [];
  readonly byAddress = new Map<string, SimulatedFloatingIp>();
  readonly ports = new Map<string, SimulatedPort>();
  private portCount = 0;

  constructor(private readonly time: DelayScheduler) {
    this.addPort({ serverId: ROUTER_ID, deviceOwner: "network:router_interface", fixedIps: ["192.0.2.1"] });
  }

  addFloatingIp(address: string, spec: FloatingIpSpec): void {
    if (this.byAddress.has(address)) throw new Error(`The simulated cloud already has ${address}`);
    const index = this.floatingIps.length;
    const ip: SimulatedFloatingIp = {
      index,
      address,
      slot: null,
      routedSlot: null,
      revision: 0,
      status: "DOWN",
      forwarded: false,
      networkId: EXTERNAL_NETWORK_ID,
      qosPolicyId: null,
      ...spec,
    };
    this.floatingIps.push(ip);
    this.byAddress.set(address, ip);
  }

  getFloatingIpById(id: string): SimulatedFloatingIp | undefined {
    const index = parseResourceIndex(id);
    return id === createResourceId("floating_ip", index) ? this.floatingIps[index] : undefined;
  }

  addPort(spec: PortSpec): SimulatedPort {
    const id = spec.id ?? createResourceId("port", this.portCount++);
    const freeSlot = { portId: id, attached: null, routedIp: null, changeCount: 0 };
    const port: SimulatedPort = {
      name: "",
      serverId: "",
      deviceOwner: "compute:nova",
      networkId: PRIVATE_NETWORK_ID,
      securityGroupIds: [SECURITY_GROUP_ID],
      enabled: true,
      dnsName: "",
      externalNetworkId: EXTERNAL_NETWORK_ID,
      ...spec,
      id,
      slots: new Map(spec.fixedIps.map((fixedIp) => [fixedIp, { ...freeSlot, fixedIp }])),
    };
    this.ports.set(id, port);
    return port;
  }

  getSlot({ portId, fixedIp }: SlotAddress): SimulatedSlot | undefined {
    return this.ports.get(portId)?.slots.get(fixedIp);
  }

  /** Applies an attach, move or detach to the API state, unvalidated. `scheduleRouterUpdate` updates routing. */
  bind(ip: SimulatedFloatingIp, slot: SimulatedSlot | null): void {
    if (ip.slot) ip.slot.attached = null;
    if (slot) slot.attached = ip;
    ip.slot = slot;
    ip.revision++;
  }

  /** Updates the router after a delay, unless a newer change supersedes this one. Returns the delay. */
  scheduleRouterUpdate(slot: SimulatedSlot): number {
    const change = ++slot.changeCount;
    const delayMs = this.time.sampleDelay(slot.attached ? "switchOnMs" : "switchOffMs");
    this.time.after(delayMs, () => {
      if (slot.changeCount === change) this.updateRouter(slot);
    });
    return delayMs;
  }

  private updateRouter(slot: SimulatedSlot): void {
    const { attached, routedIp } = slot;
    if (attached === routedIp) return;
    if (routedIp) {
      routedIp.routedSlot = null;
      this.reportStatus(routedIp);
    }
    slot.routedIp = attached;
    if (attached) {
      if (attached.routedSlot) attached.routedSlot.routedIp = null;
      attached.routedSlot = slot;
      this.reportStatus(attached);
    }
  }

  private reportStatus(ip: SimulatedFloatingIp): void {
    this.time.after(this.time.sampleDelay("statusMs"), () => {
      const status = ip.routedSlot ? "ACTIVE" : "DOWN";
      if (ip.status !== status) ip.revision++;
      ip.status = status;
    });
  }
}
