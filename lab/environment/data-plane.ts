/**
 * The `Network` that each agent and the server use instead of their host's. Traffic uses real sockets on 127.0.0.1
 * only; the simulated cloud determines its destination and its apparent source address.
 */
import { once } from "node:events";
import { type AddressInfo, connect, createServer, Socket } from "node:net";
import { onAbort } from "../../shared/deadline.ts";
import { hostNetwork, type Network, type PingStatistics, type PingTarget } from "../../shared/network.ts";
import type { SimulatedPort, SlotAddress } from "../cloud/network.ts";
import type { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { LOOPBACK } from "../loopback.ts";
import type { ExternalServices } from "./external-services.ts";

const createSystemError = (code: string) =>
  Object.assign(new Error(`${code} in the simulated network`), { code });
const createFailedSocket = (code: string) => new Socket().destroy(createSystemError(code));
/** A socket whose packets are dropped: it neither connects nor fails. */
const createHangingSocket = () => new Socket();

const getListenerKey = ({ portId, fixedIp }: SlotAddress, port: number) => `${portId} ${fixedIp}:${port}`;

function simulatePing(isReachable: boolean, { replies, signal }: PingTarget): Promise<PingStatistics> {
  if (isReachable) return Promise.resolve({ sent: replies, received: replies });
  return new Promise((resolve) => onAbort(signal, () => resolve({ sent: replies, received: 0 })));
}

export class DataPlane {
  /** The server's network, which reaches only the external services. */
  readonly serverNetwork: Network;
  /** The loopback port for each simulated port on which a validator listens. */
  private readonly listeners = new Map<string, number>();

  constructor(
    private readonly cloud: SimulatedCloud,
    private readonly external: ExternalServices,
  ) {
    this.serverNetwork = {
      listAddresses: () => [],
      resolve: (name) => this.serverNetwork.createResolver({}).resolve4(name),
      createResolver: ({ server }) =>
        hostNetwork.createResolver({
          server: server?.startsWith(`${LOOPBACK}:`) ? server : external.resolver,
        }),
      connect: ({ address, port }) =>
        address === LOOPBACK ? connect(port, LOOPBACK) : createFailedSocket("EHOSTUNREACH"),
      listen: () => Promise.reject(createSystemError("EADDRNOTAVAIL")),
      ping: (target) => simulatePing(target.address === LOOPBACK, target),
    };
  }

  createValidatorNetwork({ id: portId, fixedIps }: SimulatedPort): Network {
    const { cloud, external, serverNetwork, listeners } = this;
    const getRoutedSource = (fixedIp = fixedIps[0] ?? "") => {
      const source = cloud.getEgressAddress({ portId, fixedIp });
      return external.defects.get(source)?.unrouted ? null : source;
    };
    return {
      ...serverNetwork,
      listAddresses: () => fixedIps,
      connect(target) {
        const source = getRoutedSource(target.from);
        if (!source) return createHangingSocket();
        return external.applySourceNat(serverNetwork.connect(target), source);
      },
      ping: (target) =>
        getRoutedSource(target.from) ? serverNetwork.ping(target) : simulatePing(false, target),
      async listen({ address, port }, accept) {
        const key = getListenerKey({ portId, fixedIp: address }, port);
        const server = createServer(accept);
        await once(server.listen(0, LOOPBACK), "listening");
        listeners.set(key, (server.address() as AddressInfo).port);
        return () => {
          listeners.delete(key);
          server.close();
        };
      },
    };
  }

  createSiteNetwork(id: string): Network {
    const findReachableSlot = (address: string) => {
      const { unrouted, blockedInbound = [] } = this.external.defects.get(address) ?? {};
      const blocked = unrouted || blockedInbound === true || blockedInbound.includes(id);
      return blocked ? null : this.cloud.getInboundSlot(address);
    };
    return {
      ...this.serverNetwork,
      connect: ({ address, port }) => {
        const slot = findReachableSlot(address);
        if (!slot) return createHangingSocket();
        const realPort = this.listeners.get(getListenerKey(slot, port));
        return realPort ? connect(realPort, LOOPBACK) : createFailedSocket("ECONNREFUSED");
      },
      ping: (target) => simulatePing(findReachableSlot(target.address) !== null, target),
    };
  }
}
