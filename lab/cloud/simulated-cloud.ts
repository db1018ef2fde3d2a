import { EventEmitter } from "node:events";
import { stringify } from "yaml";
import type { CloudConfig, Service } from "../../server/providers/openstack/config.ts";
import type { HttpResponse, Transport } from "../../server/providers/openstack/transport.ts";
import type { Clock, Random } from "../../shared/clock.ts";
import { type ApiRequest, type ApiResponse, createHtmlResponse, createResourceId } from "./api.ts";
import { DelayScheduler, type Delays } from "./delays.ts";
import { Faults } from "./faults.ts";
import { type CloudName, CREDENTIALS, KeystoneApi, PROJECT, REGION, UNAUTHORIZED } from "./keystone-api.ts";
import { type Handler, listenOnLoopback } from "./listener.ts";
import type { FloatingIpSpec, PortSpec, SimulatedPort, SlotAddress } from "./network.ts";
import { Network } from "./network.ts";
import { type ApiWrite, NeutronApi, parseFloatingIpUpdate, toSlotAddress } from "./neutron-api.ts";
import { NovaApi, type ServerAction, type SimulatedServer } from "./nova-api.ts";

export interface SimulatedCloudOptions {
  clock: Clock;
  random: Random;
  /** Omitted delays are 0. */
  delays?: Partial<Delays>;
  /** False gives a cloud with no `revision_number`, which ignores `If-Match`. */
  revisions?: boolean;
  pageCap?: number;
  tokenSeconds?: number;
  sharedAddress?: string;
}

interface CloudEvents {
  /** Emitted before a write is validated, so that a test can inject a concurrent change. */
  beforeWrite: [address: string, toPortId: string | null];
  /** Emitted after a write is applied. */
  write: [ApiWrite];
  /** Emitted when a reboot or rebuild starts, and when it finishes. */
  action: [ServerAction];
  actionDone: [ServerAction];
}

type Respond = (response: ApiResponse | Error) => void;

/** Simulates Keystone, Neutron and Nova for one project, and the resulting routing. */
export class SimulatedCloud extends EventEmitter<CloudEvents> {
  readonly faults = new Faults();
  readonly sharedAddress: string;
  readonly keystone: KeystoneApi;
  readonly neutron: NeutronApi;
  readonly nova: NovaApi;
  /** The number of requests, including logins. */
  requestCount = 0;
  /** Writes that are received and not yet applied. */
  runningWrites = 0;
  private readonly time: DelayScheduler;
  private readonly network: Network;
  private readonly random: Random;
  private writeWindow = { second: 0, writeCount: 0 };
  private origin = "http://simulated-cloud.invalid";
  private stopListening: (() => Promise<unknown>) | undefined;

  constructor(options: SimulatedCloudOptions) {
    super();
    const { clock, random, revisions = true, pageCap = Number.POSITIVE_INFINITY } = options;
    this.sharedAddress = options.sharedAddress ?? "192.0.2.254";
    this.random = random;
    this.time = new DelayScheduler(clock, random, options.delays ?? {});
    this.network = new Network(this.time);
    this.keystone = new KeystoneApi(clock, options.tokenSeconds ?? 3600);
    this.neutron = new NeutronApi(this.network, this.faults, {
      revisions,
      pageCap,
      sharedAddress: this.sharedAddress,
      beforeWrite: (address, toPortId) => this.emit("beforeWrite", address, toPortId),
      onWrite: (write) => this.emit("write", write),
    });
    this.nova = new NovaApi(this.time, {
      pageCap,
      onAction: (action) => this.emit("action", action),
      onActionDone: (action) => this.emit("actionDone", action),
    });
  }

  addFloatingIps(addresses: Iterable<string>, spec: FloatingIpSpec = {}): void {
    for (const address of addresses) this.network.addFloatingIp(address, spec);
  }

  moveToNetwork(addresses: string[], networkId: string): void {
    for (const ip of addresses.flatMap((address) => this.network.byAddress.get(address) ?? []))
      ip.networkId = networkId;
  }

  /** Ports may share a fixed IP. A port with no `serverId` gets a server of the same name. */
  addPort(spec: PortSpec): SimulatedPort {
    const serverId = spec.serverId ?? this.addServer(spec.name ? { name: spec.name } : {}).id;
    return this.network.addPort({ ...spec, serverId });
  }

  /** The result is mutable: set `locked` or `status` on it. */
  addServer(spec: Partial<SimulatedServer> = {}): SimulatedServer {
    return this.nova.add(spec);
  }

  /** Attaches or moves the address as another API client would: to `to`, or else to a new port. */
  customerAttach(address: string, to?: SlotAddress): SlotAddress {
    const fixedIp = "192.0.2.200";
    const target = to ?? { portId: this.addPort({ name: "customer", fixedIps: [fixedIp] }).id, fixedIp };
    this.rebind(address, target);
    return target;
  }

  customerDetach(address: string): void {
    this.rebind(address, null);
  }

  /** Returns the address's slot in the API state. */
  getAttachedSlot(address: string): SlotAddress | null {
    return toSlotAddress(this.network.byAddress.get(address)?.slot ?? null);
  }

  /** Returns every attachment in the API state. */
  listAttachments(): (SlotAddress & { address: string })[] {
    const slots = [...this.network.ports.values()].flatMap((port) => [...port.slots.values()]);
    return slots.flatMap(({ portId, fixedIp, attached }) =>
      attached ? [{ address: attached.address, portId, fixedIp }] : [],
    );
  }

  /** Returns the source address that external hosts see on a new connection from `slot`. */
  getEgressAddress(slot: SlotAddress): string {
    const shared = this.faults.natBroken || this.faults.sharedAddressPorts.has(slot.portId);
    return (!shared && this.network.getSlot(slot)?.routedIp?.address) || this.sharedAddress;
  }

  /** The slot that a connection from outside to this address reaches. */
  getInboundSlot(address: string): SlotAddress | null {
    if (this.faults.natBroken) return null;
    return toSlotAddress(this.network.byAddress.get(address)?.routedSlot ?? null);
  }

  /** Collects the API's writes from now on. */
  recordWrites(): ApiWrite[] {
    const writes: ApiWrite[] = [];
    this.on("write", (write) => writes.push(write));
    return writes;
  }

  /** For `transport`, or for HTTP once `listen` has been called. */
  getConfig(name: CloudName = "lab"): CloudConfig {
    const endpoint = { region: REGION, interfaces: ["public"] };
    return {
      name,
      authUrl: `${this.origin}/identity/v3`,
      credential: CREDENTIALS[name],
      catalog: { network: endpoint, compute: endpoint },
      endpoints: {},
      tls: { verify: true },
      headers: {},
    };
  }

  toCloudsYaml(): string {
    const createEntry = (credential: (typeof CREDENTIALS)[CloudName]) => ({
      auth: { auth_url: this.getConfig().authUrl, ...toAuthSection(credential) },
      ...(credential.kind === "application" && { auth_type: "v3applicationcredential" }),
      region_name: REGION,
    });
    const clouds = Object.entries(CREDENTIALS).map(([name, credential]) => [name, createEntry(credential)]);
    return stringify({ clouds: Object.fromEntries(clouds) });
  }

  /** In-process transport that uses only `clock`. A request continues after its caller has timed out. */
  readonly transport: Transport = (request) =>
    new Promise((resolve, reject) => {
      this.handle(request, (response) => (response instanceof Error ? reject(response) : resolve(response)));
    });

  /** Serves on 127.0.0.1 and returns the origin. There, a "refusing" API resets each connection instead. */
  async listen(): Promise<string> {
    ({ close: this.stopListening, origin: this.origin } = await listenOnLoopback(this.handle));
    return this.origin;
  }

  async close(): Promise<void> {
    this.time.stop();
    await this.stopListening?.();
  }

  readonly handle: Handler = ({ method, url: href, headers, body }, respond) => {
    const requestNumber = ++this.requestCount;
    const sendResponse: Respond = (response) =>
      respond(response instanceof Error ? response : toHttp(response, requestNumber));
    const url = new URL(href);
    const [, service, version, ...parts] = url.pathname.split("/");
    const request = { method, url, headers, body, parts };

    if (this.faults.api === "hanging") return;
    if (this.faults.api === "refusing") sendResponse(new Error("connect ECONNREFUSED"));
    else if (this.faults.api === "503") sendResponse(createHtmlResponse(503, "Service Unavailable"));
    else if (service === "identity" && version === "v3") sendResponse(this.keystone.handle(request));
    else if (service === "network" && version === "v2.0") this.serve("network", request, sendResponse);
    else if (service === "compute" && version === "v2.1") this.serve("compute", request, sendResponse);
    else sendResponse(createHtmlResponse(404, "Not Found"));
  };

  private serve(service: Service, request: ApiRequest, sendResponse: Respond): void {
    const { faults, time } = this;
    if (faults.consumeFault("rateLimited") || (request.method !== "GET" && this.exceedsWriteRate())) {
      const headers = { "retry-after": String(faults.retryAfterSeconds) };
      sendResponse({ ...createHtmlResponse(429, "Too Many Requests"), headers });
    } else if (!this.keystone.isAuthorized(request, service)) {
      sendResponse(UNAUTHORIZED);
    } else if (request.method === "GET") {
      const api = service === "network" ? this.neutron : this.nova;
      time.after(time.sampleDelay("readMs"), () => sendResponse(api.read(request)));
    } else if (faults.writesFail) {
      sendResponse(createHtmlResponse(500, "Internal Server Error"));
    } else if (faults.writeErrorRate > 0 && this.random() < faults.writeErrorRate) {
      sendResponse(createHtmlResponse(503, "Service Unavailable"));
    } else {
      this.write(service, request, sendResponse);
    }
  }

  private exceedsWriteRate(): boolean {
    const second = Math.floor(this.time.clock.monotonicNow() / 1000);
    if (second !== this.writeWindow.second) this.writeWindow = { second, writeCount: 0 };
    return ++this.writeWindow.writeCount > this.faults.maxWritesPerSecond;
  }

  private write(service: Service, request: ApiRequest, sendResponse: Respond): void {
    const { faults, time } = this;
    const update = service === "network" ? parseFloatingIpUpdate(request) : undefined;
    const normalDelayMs = time.sampleDelay(update?.port_id ? "attachMs" : update ? "detachMs" : "readMs");
    const apiMs = faults.consumeFault("lateWrites") ? faults.lateByMs : normalDelayMs;
    this.runningWrites++;
    time.after(apiMs, () => {
      this.runningWrites--;
      const response =
        service === "network" ? this.neutron.write(request, update, apiMs) : this.nova.write(request);
      if (!faults.consumeFault("lostReplies"))
        sendResponse(faults.consumeFault("cutReplies") ? new Error("read ECONNRESET") : response);
    });
  }

  private rebind(address: string, to: SlotAddress | null): void {
    const ip = this.network.byAddress.get(address);
    const slot = to && this.network.getSlot(to);
    if (!ip) throw new Error(`The simulated cloud has no ${address}`);
    if (slot === undefined || (slot?.attached ?? ip) !== ip)
      throw new Error(`${JSON.stringify(to)} is not a free slot`);
    const from = ip.slot;
    this.network.bind(ip, slot);
    for (const changed of new Set([from, slot])) if (changed) this.network.scheduleRouterUpdate(changed);
  }
}

function toAuthSection(credential: (typeof CREDENTIALS)[CloudName]): object {
  if (credential.kind === "application")
    return { application_credential_id: credential.id, application_credential_secret: credential.secret };
  const { user, password } = credential;
  return { username: user.name, user_domain_id: user.domain.id, password, project_id: PROJECT.id };
}

function toHttp({ status, body = "", headers }: ApiResponse, requestNumber: number): HttpResponse {
  const isText = typeof body === "string";
  return {
    status,
    headers: {
      "content-type": isText ? "text/html" : "application/json",
      "x-openstack-request-id": `req-${createResourceId("request", requestNumber)}`,
      ...headers,
    },
    body: isText ? body : JSON.stringify(body),
  };
}
