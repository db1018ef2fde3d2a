/** Checks the invariants from outside the server, using only cloud writes, agents' requests and the database file. */
import { createHash } from "node:crypto";
import Sqlite from "better-sqlite3";
import { getSqlitePath } from "../../server/db/location.ts";
import { registryIdToAddress } from "../../server/db/registry-id.ts";
import type { CheckResult } from "../../shared/contracts/check-result.ts";
import type { Result } from "../../shared/contracts/common.ts";
import type { ApiWrite } from "../cloud/neutron-api.ts";
import type { Exchange } from "./harness.ts";
import type { Defect } from "./internet.ts";
import type { ScenarioContext } from "./scenario-context.ts";

const EXPECTED_REASON: Record<Defect["kind"], string> = {
  unrouted: "self_check_ceiling",
  blocked_by_target: "connection_timeout",
  blocked_inbound: "inbound_timeout",
  blocked_at_site: "inbound_timeout",
};

interface StoredEvent {
  id: number;
  type: string;
  registry_id: number;
  payload: string;
  at: number;
}

type StoredAttempt = { self_check_passed: number | null; reported: number; checks: string };

/** A report that the server has acknowledged. */
type AcknowledgedReport = { token: string } & (
  | { report: "self_check"; passed: boolean }
  | { report: "result" }
  | { report: "probe"; site: string }
);

function getAcknowledgedReport(exchange: Exchange): AcknowledgedReport | undefined {
  const { agentId, path, requestBody, body } = exchange;
  const { token } = JSON.parse(requestBody);
  if (path === "/agent/v1/self-check")
    return { report: "self_check", token, passed: JSON.parse(body).proceed };
  if (path === "/agent/v1/result") return { report: "result", token };
  if (path === "/agent/v1/probe-result") return { report: "probe", token, site: agentId };
  return undefined;
}

interface Verdict {
  result: Result;
  reason: string;
}

/** Each query returns the rows that violate an invariant. */
const STEP_INVARIANTS = {
  "an address is on two slots":
    "SELECT address FROM attempts WHERE closed_at IS NULL GROUP BY +registry_id HAVING COUNT(*) > 1",
  "a slot holds two addresses":
    "SELECT slot_id FROM attempts WHERE closed_at IS NULL GROUP BY slot_id HAVING COUNT(*) > 1",
};

const buildDifferenceQuery = (storedQuery: string, recountQuery: string) =>
  `SELECT * FROM (${storedQuery} EXCEPT ${recountQuery}) UNION ALL SELECT * FROM (${recountQuery} EXCEPT ${storedQuery})`;

const FINAL_INVARIANTS = {
  "an address has no result": "SELECT registry_id FROM ip_queue WHERE state <> 'done'",
  "the run's counters differ from its rows": buildDifferenceQuery(
    "SELECT key, value FROM runs, json_each(results) WHERE value <> 0",
    "SELECT result, COUNT(*) FROM ip_queue GROUP BY result",
  ),
  "the cycles differ from the queue": buildDifferenceQuery(
    "SELECT registry_id, result, reason FROM cycles",
    "SELECT registry_id, result, reason FROM ip_queue",
  ),
  "the registry differs from the queue": buildDifferenceQuery(
    "SELECT registry_id, result, reason FROM ip_registry",
    "SELECT registry_id, result, reason FROM ip_queue",
  ),
  "the aggregate counters of reasons differ from the rows": buildDifferenceQuery(
    "SELECT run_id, key, outcome, count FROM tallies WHERE kind = 'reason' AND count <> 0",
    `SELECT run, reason, result, COUNT(*) FROM ip_queue, (SELECT 0 AS run UNION SELECT id FROM runs)
     GROUP BY 1, 2, 3`,
  ),
  "the aggregate counters of /24s differ from the rows": buildDifferenceQuery(
    "SELECT run_id, key, outcome, count FROM tallies WHERE kind = 'block' AND count <> 0",
    `SELECT run, rtrim(address, '0123456789') || '0/24', result, COUNT(*)
     FROM ip_registry, (SELECT 0 AS run UNION SELECT id FROM runs) GROUP BY 1, 2, 3`,
  ),
  "the aggregate counters of failed self-checks differ from their rows": buildDifferenceQuery(
    "SELECT key, count FROM tallies WHERE kind = 'validator' AND outcome = 'failures'",
    "SELECT validator_id, COUNT(*) FROM ip_self_check_failures GROUP BY 1",
  ),
  "sc_failures differs from the failed self-checks": buildDifferenceQuery(
    "SELECT registry_id, sc_failures FROM ip_queue WHERE sc_failures > 0",
    "SELECT registry_id, COUNT(*) FROM ip_self_check_failures GROUP BY 1",
  ),
  "retry_count differs from the attempts that used a retry": buildDifferenceQuery(
    "SELECT registry_id, retry_count FROM ip_queue WHERE retry_count > 0",
    `SELECT registry_id, COUNT(*) FROM attempts
     WHERE purpose = 'test' AND outcome IN ('attach_error', 'lease_expired', 'validator_lost') GROUP BY 1`,
  ),
};

export class Observer {
  readonly violations: string[] = [];
  readonly verdicts = new Map<string, Verdict>();
  private readonly db: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  private readonly historyHash = createHash("sha256");
  private readonly acknowledged: AcknowledgedReport[] = [];
  /** The validators on which each address has failed its self-check in this round. */
  private readonly exclusions = new Map<number, string[]>();
  private lastEventId = 0;
  private readonly startedAt: number;
  private finishedAt: number | undefined;

  constructor(private readonly ctx: ScenarioContext) {
    const { harness } = ctx;
    this.startedAt = harness.clock.now();
    this.db = new Sqlite(getSqlitePath(harness.dataDir), { readonly: true });
    harness.cloud.on("write", (write) => this.checkWrite(write));
    harness.onResponse = (exchange) => this.checkResponse(exchange);
  }

  checkStep(): void {
    this.violations.push(...this.ctx.harness.errors.splice(0));
    this.expectNoRows(STEP_INVARIANTS);
    for (const event of this.queryRows<StoredEvent>("SELECT * FROM events WHERE id > ?", this.lastEventId)) {
      this.lastEventId = event.id;
      this.historyHash.update(JSON.stringify(event));
      this.checkEvent(event);
    }
  }

  /** The duration of the finished run. It is measured here, because the server's wall clock may be stepped. */
  getRunSeconds(): number | undefined {
    return this.finishedAt && (this.finishedAt - this.startedAt) / 1000;
  }

  /** The addresses that ipvet still has attached or reserved. */
  listLeakedAddresses(): string[] {
    const { harness, customerSlots } = this.ctx;
    const attached = harness.cloud.listAttachments().filter(({ address }) => !customerSlots.has(address));
    const open = this.queryRows<{ address: string }>("SELECT address FROM attempts WHERE closed_at IS NULL");
    return [...attached, ...open].map(({ address }) => address);
  }

  checkEnd(): void {
    this.expectNoRows(FINAL_INVARIANTS);
    for (const report of this.acknowledged) this.checkReportStored(report);
    // Guards against a protocol change that leaves a kind of report unchecked.
    if (new Set(this.acknowledged.map(({ report }) => report)).size < 3)
      this.violations.push("getAcknowledgedReport did not recognize all three kinds of report");
    for (const address of this.listLeakedAddresses())
      this.violations.push(`${address} is left attached or reserved`);
    for (const row of this.queryRows<Verdict & { registry_id: number }>("SELECT * FROM ip_queue")) {
      const address = registryIdToAddress(row.registry_id);
      if (this.verdicts.get(address)?.result !== row.result)
        this.violations.push(`${address} is ${row.result}, which differs from the result in its event`);
    }
  }

  checkNoRetries(): void {
    this.expectNoRows({ "a retry was used": "SELECT registry_id FROM ip_queue WHERE retry_count > 0" });
  }

  /** A hash of every event and every cloud write, with their times. */
  getDigest(): string {
    return this.historyHash.copy().digest("hex").slice(0, 16);
  }

  close(): void {
    this.db.close();
  }

  private queryRows<Row>(sql: string, ...values: unknown[]): Row[] {
    const statement = this.statements.get(sql) ?? this.db.prepare(sql);
    this.statements.set(sql, statement);
    return statement.all(...values) as Row[];
  }

  private expectNoRows(queries: Record<string, string>): void {
    for (const [violation, sql] of Object.entries(queries)) {
      const [found] = this.queryRows(sql);
      if (found) this.violations.push(`${violation}: ${JSON.stringify(found)}`);
    }
  }

  /** No write modifies a customer's address, or moves an address that is still attached. */
  private checkWrite(write: ApiWrite): void {
    const { address, from, to } = write;
    this.historyHash.update(JSON.stringify([this.ctx.harness.clock.now(), write]));
    if (this.ctx.customerSlots.has(address))
      this.violations.push(`${address} belongs to a customer, and was ${to ? "moved" : "detached"}`);
    else if (from && to) this.violations.push(`${address} was attached without having been released`);
  }

  /** A correct agent gets no 4xx response other than `stale_attempt`. */
  private checkResponse(exchange: Exchange): void {
    const { agentId, path, status, body } = exchange;
    if (status >= 400 && status < 500 && JSON.parse(body).error.code !== "stale_attempt")
      this.violations.push(`POST ${path} from ${agentId} got status ${status}: ${body}`);
    const report = status === 200 && getAcknowledgedReport(exchange);
    if (!report) return;
    this.acknowledged.push(report);
    this.checkReportStored(report);
  }

  /** An acknowledged report is durable: this connection sees only committed data. */
  private checkReportStored(report: AcknowledgedReport): void {
    const id = Number.parseInt(report.token, 10);
    const sql = "SELECT self_check_passed, reported, checks FROM attempts WHERE id = ? AND token = ?";
    const [row] = this.queryRows<StoredAttempt>(sql, id, report.token);
    const isStored = () => {
      if (!row) return false;
      if (report.report === "result") return row.reported === 1;
      if (report.report === "self_check") return row.self_check_passed === Number(report.passed);
      const checks: CheckResult[] = JSON.parse(row.checks);
      return checks.some(({ site, reason }) => site === report.site && reason !== "site_silent");
    };
    if (!isStored())
      this.violations.push(`the ${report.report} report of attempt ${id} was acknowledged and is not stored`);
  }

  private checkEvent({ type, registry_id, payload, at }: StoredEvent): void {
    if (type === "address_done" || type === "address_failed") {
      this.checkVerdict(registry_id, { result: "fail", ...JSON.parse(payload) }, at);
    } else if (type === "run_finished") {
      this.finishedAt = this.ctx.harness.clock.now();
    } else if (type === "round_started") {
      this.exclusions.delete(registry_id);
    } else if (type === "validator_excluded") {
      const { validator_id } = JSON.parse(payload);
      const excluded = this.exclusions.get(registry_id) ?? [];
      const address = registryIdToAddress(registry_id);
      if (excluded.includes(validator_id))
        this.violations.push(`${address} was retried on ${validator_id}, which is excluded`);
      this.exclusions.set(registry_id, [...excluded, validator_id]);
    }
  }

  /** Each address gets one result, which matches its injected defect. */
  private checkVerdict(registryId: number, verdict: Verdict, at: number): void {
    const address = registryIdToAddress(registryId);
    const defect = this.ctx.harness.internet.defects.get(address);
    if (this.verdicts.has(address)) this.violations.push(`${address} got a second result`);
    this.verdicts.set(address, verdict);
    if (this.isExpectedVerdict(registryId, defect, verdict, at)) return;
    const description = defect ? `has a defect (${defect.kind})` : "is good";
    this.violations.push(`${address} ${description}, and ended as ${verdict.result} (${verdict.reason})`);
  }

  private isExpectedVerdict(id: number, defect: Defect | undefined, verdict: Verdict, at: number): boolean {
    const { result, reason } = verdict;
    if (result === "skipped")
      return reason === "in_use" && this.ctx.customerSlots.has(registryIdToAddress(id));
    if (result === "inconclusive") return this.isInconclusiveAllowed(id, at);
    if (!defect) return result === "pass";
    // An agent whose source address is unrouted cannot report, so the address exhausts its retries.
    const disconnectsAgent = defect.kind === "unrouted" && this.ctx.harness.internet.agentsUseFloatingIps;
    const hasExpectedReason =
      reason === EXPECTED_REASON[defect.kind] || (disconnectsAgent && reason === "retries_exhausted");
    if (result !== "fail" || !hasExpectedReason) return false;

    if (defect.kind === "blocked_inbound") return true;
    const sql = "SELECT site FROM site_failures WHERE registry_id = ?";
    const failedSites = this.queryRows<{ site: string }>(sql, id);
    return failedSites.every(({ site }) => defect.kind === "blocked_at_site" && site === defect.site);
  }

  /**
   * Whether a fault that allows `inconclusive` was active between the start of the address's last attempt and its
   * result.
   */
  private isInconclusiveAllowed(registryId: number, finishedAt: number): boolean {
    const [last] = this.queryRows<{ at: number; port_id: string }>(
      "SELECT MAX(started_at) AS at, binding AS port_id FROM attempts WHERE registry_id = ? AND purpose = 'test'",
      registryId,
    );
    return this.ctx.inconclusivePeriods.some(
      ({ from, to, portId = last?.port_id }) =>
        from <= finishedAt && (last?.at ?? 0) <= to && portId === last?.port_id,
    );
  }
}
