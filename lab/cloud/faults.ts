/** Each fault can be toggled at any time. Counters decrease by one for each affected request. */
export class Faults {
  /** Every service, including Keystone, refuses connections, returns 503, or never responds. */
  api: "refusing" | "503" | "hanging" | null = null;
  /** Reads work; writes get 500 and change nothing. */
  writesFail = false;
  /** The fraction of writes that get 503 and change nothing. */
  writeErrorRate = 0;
  /** Writes beyond this many in one second get 429. */
  maxWritesPerSecond = Number.POSITIVE_INFINITY;
  /** The addresses and port ids for which every write gets 500. */
  readonly brokenResources = new Set<string>();
  /** Neutron returns empty lists and 404s, as under its newer policy for a token without `reader`. */
  resourcesHidden = false;
  /** Ports for which every attach gets 409, with no cause that a read would show. */
  readonly refusingPorts = new Set<string>();
  /** Ports that egress by the shared address regardless of their floating IP. */
  readonly sharedAddressPorts = new Set<string>();
  /** Every port egresses by the shared address, and inbound traffic is dropped. */
  natBroken = false;
  /** Writes that are applied but get no response. */
  lostReplies = 0;
  /** Writes that are applied, after which the connection is reset. */
  cutReplies = 0;
  /** Writes that are applied only after `lateByMs`, when the client has timed out. */
  lateWrites = 0;
  lateByMs = 90_000;
  /** Neutron and Nova requests that get 429. */
  rateLimited = 0;
  retryAfterSeconds = 1;

  /** Decrements the counter `fault`. Returns false if it was 0. */
  consumeFault(fault: "lostReplies" | "cutReplies" | "lateWrites" | "rateLimited"): boolean {
    if (this[fault] <= 0) return false;
    this[fault]--;
    return true;
  }
}
