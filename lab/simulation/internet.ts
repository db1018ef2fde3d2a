/** The network outside the cloud: the actual defect of each address, and how it affects the agents' connections. */
import type { Socket } from "node:net";
import type { Clock } from "../../shared/clock.ts";
import type { Network } from "../../shared/network.ts";
import type { SimulatedPort, SlotAddress } from "../cloud/network.ts";
import type { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { VirtualSocket } from "../virtual-socket.ts";

export const ECHO_ADDRESS = "198.51.100.1";
/** For the target and for the sites. The echo responds without delay. */
const ROUND_TRIP_MS = 100;
/** As on Linux, it doubles with each retransmission. */
const FIRST_SYN_TIMEOUT_MS = 1000;

export type Defect =
  { kind: "unrouted" | "blocked_by_target" | "blocked_inbound" } | { kind: "blocked_at_site"; site: string };

type Listener = (socket: Socket) => void;
/** What happens to one SYN. */
type Destination = Listener | "refused" | "dropped";

const getListenerKey = ({ portId, fixedIp }: SlotAddress, port: number) => `${portId}/${fixedIp}:${port}`;

const createStub = (method: keyof Network) => () => {
  throw new Error(`Network.${method} is not simulated on this host.`);
};
const UNSUPPORTED_METHODS = {
  resolve: createStub("resolve"),
  createResolver: createStub("createResolver"),
  ping: createStub("ping"),
  listen: createStub("listen"),
};

export class Internet {
  /** The defective addresses. Every other address is good. */
  readonly defects = new Map<string, Defect>();
  echoDown = false;
  targetDown = false;
  /** Sites that reach the server but no floating IP. */
  readonly routelessSites = new Set<string>();
  /** Ports whose security group blocks all inbound traffic. */
  readonly closedPorts = new Set<string>();
  /** Validators reach the server from the address on their first slot, not over a private route. */
  agentsUseFloatingIps = false;
  private readonly listeners = new Map<string, Listener>();

  constructor(
    private readonly cloud: SimulatedCloud,
    private readonly clock: Clock,
  ) {}

  canReachServer({ id: portId, fixedIps: [fixedIp = ""] }: SimulatedPort): boolean {
    if (!this.agentsUseFloatingIps) return true;
    return this.defects.get(this.cloud.getEgressAddress({ portId, fixedIp }))?.kind !== "unrouted";
  }

  createValidatorNetwork({ id: portId, fixedIps }: SimulatedPort): Network {
    return {
      ...UNSUPPORTED_METHODS,
      listAddresses: () => fixedIps,
      connect: ({ address, from: fixedIp = "" }) =>
        this.connect(address === ECHO_ADDRESS ? 0 : ROUND_TRIP_MS, () =>
          this.routeOutbound({ portId, fixedIp }, address),
        ),
      listen: async ({ address: fixedIp, port }, listener) => {
        const key = getListenerKey({ portId, fixedIp }, port);
        if (this.listeners.has(key)) throw new Error(`listen EADDRINUSE ${fixedIp}:${port}`);
        this.listeners.set(key, listener);
        return () => this.listeners.delete(key);
      },
    };
  }

  createSiteNetwork(site: string): Network {
    return {
      ...UNSUPPORTED_METHODS,
      listAddresses: () => [],
      connect: ({ address, port }) =>
        this.connect(ROUND_TRIP_MS, () => this.routeInbound(site, address, port)),
    };
  }

  /** Every `address` other than the echo's is the target's. */
  private routeOutbound(slot: SlotAddress, address: string): Destination {
    const source = this.cloud.getEgressAddress(slot);
    const defect = this.defects.get(source)?.kind;
    if (defect === "unrouted") return "dropped";
    if (address !== ECHO_ADDRESS)
      return this.targetDown || defect === "blocked_by_target" ? "dropped" : () => {};
    if (this.echoDown) return "dropped";
    return (socket) => socket.once("data", () => socket.end(`HTTP/1.1 200 OK\r\n\r\n${source}\n`));
  }

  private routeInbound(site: string, address: string, port: number): Destination {
    const defect = this.defects.get(address);
    const blocksEverySite = defect && defect.kind !== "blocked_by_target";
    const isBlocked = defect?.kind === "blocked_at_site" ? defect.site === site : blocksEverySite;
    const slot = this.cloud.getInboundSlot(address);
    if (isBlocked || !slot || this.routelessSites.has(site) || this.closedPorts.has(slot.portId))
      return "dropped";
    return this.listeners.get(getListenerKey(slot, port)) ?? "refused";
  }

  /** Retransmits a dropped SYN until the caller destroys the socket. */
  private connect(roundTripMs: number, route: () => Destination): Socket {
    const socket = new VirtualSocket();
    const sendSyn = (timeoutMs = FIRST_SYN_TIMEOUT_MS) => {
      if (socket.destroyed) return;
      const destination = route();
      if (destination === "dropped") this.clock.setTimer(timeoutMs, () => sendSyn(2 * timeoutMs));
      else if (destination !== "refused") socket.connectTo(destination);
      else socket.destroy(Object.assign(new Error("connect ECONNREFUSED"), { code: "ECONNREFUSED" }));
    };
    if (roundTripMs > 0) this.clock.setTimer(roundTripMs, sendSyn);
    else process.nextTick(sendSyn);
    return socket.asSocket();
  }
}
