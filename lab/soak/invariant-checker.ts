/** Records the cloud's writes and the agents' logs, and afterwards checks the database against them. */
import type { Db } from "../../server/db/dialect.ts";
import { registryIdToAddress } from "../../server/db/registry-id.ts";
import { waitFor } from "../environment/wait.ts";
import type { ChildProgram } from "./child-program.ts";
import type { Cluster, Replica } from "./cluster.ts";
import { type AddressClass, belongsToCustomer, type Fixture } from "./fixture.ts";

const EXPECTED_VERDICTS: Record<AddressClass, string> = {
  good: "pass passed",
  banned: "fail http_status",
  customer: "skipped in_use",
  raced: "skipped in_use",
};
/** The outcomes that count no retry against the address. */
const RETRY_FREE_OUTCOMES = ["checked", "in_use", "interrupted"];

const addToCount = (counts: Map<string, number>, key: string, step: number) =>
  counts.set(key, (counts.get(key) ?? 0) + step);

export class InvariantChecker {
  readonly violations: string[] = [];
  /** The addresses that have been attached and detached again. */
  readonly released = new Set<string>();
  private readonly acknowledged = new Map<string, number>();
  private readonly downtimes: { validator: string; from: number; to: number }[] = [];
  private readonly connected = new Set<ChildProgram>();
  /** Former leaders, with the times of their writes since. */
  private readonly formerLeaders = new Map<Replica, number[]>();

  constructor(
    private readonly fixture: Fixture,
    cluster: Cluster,
  ) {
    fixture.cloud.on("write", ({ address, from, to }) => {
      if (!to) this.released.add(address);
      if (belongsToCustomer(fixture.addressClasses.get(address)))
        this.violations.push(`A customer's ${address} was modified`);
      else if (from && to && from.fixedIp !== to.fixedIp)
        this.violations.push(`${address} was attached to ${to.fixedIp} while it was on ${from.fixedIp}`);
    });
    cluster.on("written", (server) => this.formerLeaders.get(server)?.push(Date.now()));
    for (const server of cluster.servers) {
      // The line may be read after the new leader's first write, so its own timestamp is used.
      server.on("line", ({ msg, time }) => {
        if (msg === "Leadership acquired") this.checkFormerLeader(server, Date.parse(String(time)));
      });
    }
  }

  /** An agent logs `checked` once the server has acknowledged its report. */
  watchAgent(agent: ChildProgram): void {
    agent.on("line", ({ msg, address, slot }) => {
      if (msg?.startsWith("connected")) this.connected.add(agent);
      if (msg === "checked") addToCount(this.acknowledged, `${address} on ${slot}`, 1);
    });
  }

  /** Allows `agent` to lose leases from now on. The returned function waits until it has reconnected. */
  expectDowntime(agent: ChildProgram): () => Promise<void> {
    const from = Date.now();
    this.connected.delete(agent);
    return async () => {
      await waitFor(`${agent.name} to connect`, async () => this.connected.has(agent));
      this.downtimes.push({ validator: agent.name, from, to: Date.now() });
    };
  }

  /** Any cloud write by `server` is a violation until it acquires leadership again. */
  markLeadershipLost(server: Replica): void {
    this.formerLeaders.set(server, []);
  }

  /** Call it after all runs have finished and the agents have stopped. */
  async audit(db: Db) {
    for (const server of this.formerLeaders.keys()) this.checkFormerLeader(server, Number.POSITIVE_INFINITY);
    this.auditCloud();
    return { verdicts: await this.auditVerdicts(db), ...(await this.auditAttempts(db)) };
  }

  private checkFormerLeader(server: Replica, at: number): void {
    if (this.formerLeaders.get(server)?.some((writtenAt) => writtenAt < at))
      this.violations.push(`${server.name} wrote to the cloud after losing leadership`);
    this.formerLeaders.delete(server);
  }

  private auditCloud(): void {
    const { cloud, addressClasses } = this.fixture;
    for (const [address, addressClass] of addressClasses) {
      const slot = cloud.getAttachedSlot(address);
      if (slot && !belongsToCustomer(addressClass))
        this.violations.push(`${address} was left on ${slot.fixedIp}`);
    }
  }

  private async auditVerdicts(db: Db): Promise<Record<string, number>> {
    const rows = await db.queueRow.findMany({ select: { registry_id: true, result: true, reason: true } });
    const stored = new Map(
      rows.map((row) => [registryIdToAddress(row.registry_id), `${row.result} ${row.reason}`]),
    );
    const verdicts = new Map<string, number>();
    for (const [address, addressClass] of this.fixture.addressClasses) {
      const verdict = stored.get(address) ?? "lost";
      addToCount(verdicts, verdict, 1);
      if (verdict !== EXPECTED_VERDICTS[addressClass])
        this.violations.push(`${address} is ${addressClass}, but ended as ${verdict}`);
    }
    return Object.fromEntries(verdicts);
  }

  private async auditAttempts(db: Db) {
    const attempts = await db.attempt.findMany({ omit: { checks: true }, orderBy: { id: "asc" } });
    const missing = new Map(this.acknowledged);
    const freeAt = new Map<string, number>();
    let leasesLost = 0;

    for (const { id, address, fixed_ip, validator_id, outcome, reported, detail, ...times } of attempts) {
      const closedAt = times.closed_at ?? Number.POSITIVE_INFINITY;
      if (reported) addToCount(missing, `${address} on ${fixed_ip}`, -1);
      for (const held of [address, fixed_ip]) {
        if (times.started_at < (freeAt.get(held) ?? 0))
          this.violations.push(`Attempt ${id} used ${held} while another attempt held it`);
        freeAt.set(held, closedAt);
      }

      if (RETRY_FREE_OUTCOMES.includes(outcome ?? "open")) continue;
      const wasDown = this.downtimes.some(
        ({ validator, from, to }) => validator === validator_id && from < closedAt && times.started_at < to,
      );
      if (wasDown && (outcome === "validator_lost" || outcome === "lease_expired")) leasesLost++;
      else this.violations.push(`Attempt ${id} on ${validator_id} ended with ${outcome}: ${detail}`);
    }

    for (const [report, count] of missing)
      if (count > 0) this.violations.push(`An acknowledged report of ${report} was lost`);
    const reports = [...this.acknowledged.values()].reduce((sum, count) => sum + count, 0);
    return { attempts: attempts.length, reports, leasesLost };
  }
}
