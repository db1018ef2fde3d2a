/** A provider attaches addresses to validators. The server uses providers only through these interfaces. */
import type { Traffic } from "../../shared/checks/kind.ts";
import type { DoctorLine } from "../../shared/contracts/doctor.ts";

/** Every asynchronous method throws `ProviderError`. A provider never sees a transaction. */
export interface AddressProvider {
  readonly name: string;
  /** Makes a read that has no side effect. */
  checkHealth(options: CallOptions): Promise<void>;
  /** Throws if the credential is for another project than one of these validators, whose addresses would all look absent. */
  assertSameProject(validators: { id: string; project_id: string }[]): Promise<void>;
  /** Returns one entry for each address, in the same order. */
  getAddressStates(addresses: string[], options: CallOptions): Promise<ObservedAddress[]>;
  listFreeAddresses(options: CallOptions): Promise<string[]>;
  /** Throws an `AppError` if the registration is invalid. */
  resolveSlots(registration: Registration, options: CallOptions): Promise<ValidatorSpec>;
  discoverValidators(search: ServerSearch, options: CallOptions): Promise<DiscoveredServer[]>;
  /** Null if the binding no longer exists. */
  getBinding(binding: string, options: CallOptions): Promise<BindingState | null>;
  /** Returns a function that tells why a fixed IP of the binding must get no address, or null. */
  readSlotFaults(binding: string, options: CallOptions): Promise<(fixedIp: string) => string | null>;
  diagnose(
    validators: DiagnosedValidator[],
    traffic: RequiredTraffic[],
    options: CallOptions,
  ): Promise<Diagnosis>;
  attachment?: AttachmentControl;
  recovery?: RecoveryControl;
  close(): Promise<void>;
}

export interface AttachmentControl {
  /** Call it before the read that precedes a write, so that a rate limit does not widen the gap between the two. */
  acquireWritePermit(signal: AbortSignal): Promise<void>;
  /** A write is never sent twice, and fails as `stale` if the provider detects a change since `observed`. */
  attachAddress(observed: PresentAddress, slot: SlotLocation, options: CallOptions): Promise<WriteResult>;
  detachAddress(observed: PresentAddress, options: CallOptions): Promise<WriteResult>;
  listAttachments(bindings: string[], options: CallOptions): Promise<PresentAddress[]>;
  setConcurrency(callCount: number): void;
}

/** An action on a locked server, or on one in the wrong state, fails as `refused`. */
export interface RecoveryControl {
  /** Throws if the credential is not configured. */
  assertCredential(credential: string): void;
  checkHealth(options: RecoveryOptions): Promise<void>;
  getServer(id: string, options: RecoveryOptions): Promise<Server | null>;
  rebootServer(id: string, options: RecoveryOptions): Promise<AcceptedAction>;
  rebuildServer(id: string, imageId: string, options: RecoveryOptions): Promise<AcceptedAction>;
  hasActionFailed(id: string, requestId: string, options: RecoveryOptions): Promise<boolean>;
}

export interface SlotLocation {
  /** Identifies the validator's interface to its provider, and is opaque to all other code. */
  binding: string;
  fixed_ip: string;
}

export interface PresentAddress {
  address: string;
  /** `in_use` is any use other than an attachment, such as a port forwarding. */
  state: "free" | "attached" | "in_use";
  slot: SlotLocation | null;
  resourceId: string;
  networkId: string;
  /** The provider's own record, for its next write. */
  resource: unknown;
}
export type ObservedAddress = PresentAddress | { address: string; state: "absent"; slot: null };

export const isOnSlot = ({ slot }: ObservedAddress, { binding, fixed_ip }: SlotLocation): boolean =>
  slot?.binding === binding && slot.fixed_ip === fixed_ip;

export interface WriteResult {
  requestId: string | null;
  /** Set if another writer changed the address during this write. */
  overlap: { read_revision: number; written_revision: number } | null;
}

export interface Registration {
  port_id: string;
  server_id?: string | undefined;
  fixed_ips?: string[] | undefined;
  all_slots?: boolean | undefined;
}

export interface BindingState {
  binding: string;
  serverId: string | null;
  fixedIps: string[];
}

export interface ValidatorSpec extends BindingState {
  projectId: string;
  /** The fixed IPs that become slots. */
  slots: string[];
}

export interface ServerSearch {
  name?: string | undefined;
  tag?: string | undefined;
  network?: string | undefined;
  all_slots: boolean;
}

export interface DiscoveredServer {
  id: string;
  name: string;
  bindings: BindingState[];
  /** The validator that it would become, or why it cannot become one. */
  spec: ValidatorSpec | string;
}

export interface RequiredTraffic extends Traffic {
  requiredBy: string;
  /** True if an open run or the default profile fails without it. */
  isCritical: boolean;
}

export interface DiagnosedValidator {
  id: string;
  binding: string;
  serverId: string | null;
  slots: string[];
  /** Its agent has reported its source address. */
  isHostKnown: boolean;
  hasAttached: boolean;
  hasFailedAttach: boolean;
  /** The source addresses that echoes saw in its failed self-checks. */
  seenAddresses: unknown[];
}

export interface Diagnosis {
  lines: DoctorLine[];
  /** Null if the provider could not be read. */
  addresses: PresentAddress[] | null;
  /** False if the credential may not read everything that the diagnosis needs. */
  isComplete: boolean;
}

export interface Server {
  id: string;
  name: string;
  /** `ACTIVE`, `SHUTOFF`, `ERROR`, `REBOOT`, `HARD_REBOOT`, `REBUILD` and others. */
  status: string;
  /** Also true if the provider did not report it. */
  locked: boolean;
  /** The task in progress, such as `reboot_started_hard`. Only an `ACTIVE` server shows a reboot in its status. */
  taskState: string | null;
  /** Null for a server that boots from a volume, whose disk a rebuild does not replace. */
  imageId: string | null;
  tags: string[];
}

/** The action has begun; `getServer` shows its progress. */
export interface AcceptedAction {
  requestId: string | null;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** A request that fails after this long is not retried. */
  retryTimeoutMs?: number;
  /** The call does not wait for the concurrency limit, which hanging calls may have used up. */
  bypassesQueue?: boolean;
  /** Runs directly before a write is sent, and throws to prevent it. */
  beforeSend?: () => void;
}

export interface RecoveryOptions extends CallOptions {
  /** The name of the credential, from the healing policy. */
  credential: string;
}

/** For a call that a user is waiting for: it is retried only after an immediate failure. */
export const INTERACTIVE: CallOptions = { retryTimeoutMs: 5000 };

export type ProviderFailure =
  /** No connection, a broken one, a 5xx, a 429 that has lasted for 30 s, or a failed login. */
  | "unavailable"
  /** The request was sent and timed out (or got 504), so it may still be running. */
  | "timeout"
  /** The address changed after it was read. */
  | "stale"
  /** The slot already has an address. */
  | "occupied"
  /** 429: the request was not begun. */
  | "rate_limited"
  /** No router joins the slot's subnet to the address's external network. */
  | "network_unreachable"
  /** Any other 4xx. */
  | "refused";

export class ProviderError extends Error {
  constructor(
    readonly failure: ProviderFailure,
    message: string,
    readonly details: { status?: number; type?: string; requestId?: string | null } = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** One HTTP request. A call that is retried gives several. */
export interface CallRecord {
  service: string;
  operation: string;
  outcome: "ok" | ProviderFailure;
  ms: number;
}
