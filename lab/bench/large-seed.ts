/** Writes the rows that a million attempts would produce directly into the database. */
import type { Database } from "../../server/db/dialect.ts";
import { createPostgresqlConfig, openSession } from "../../server/db/postgresql-connection.ts";
import { toCheckResult } from "../../shared/contracts/check-result.ts";

const SITES = ["east", "north", "west"];
const REACHABLE = { id: "reachable", kind: "inbound_tcp", level: "required" } as const;

/** One address in 50 is blocked, one in 200 in use, and one in 20 has failed its self-check on v7. */
const OUTCOMES = [
  { result: "fail", reason: "inbound_timeout", where: "sequence % 50 = 0" },
  { result: "skipped", reason: "in_use", where: "sequence % 200 = 1" },
  { result: "pass", reason: "passed", where: "sequence % 50 <> 0 AND sequence % 200 <> 1" },
] as const;

const SMALL_RUN_SIZE = 8192;
const BLOCK = "((registry_id + 2147483648) / 256)";
const BLOCK_NAME = `(${BLOCK} / 65536) || '.' || (${BLOCK} / 256 % 256) || '.' || (${BLOCK} % 256) || '.0/24'`;

/** Increments the revision, so that the server reloads its live state. */
async function executeStatements(database: Database, statements: string[]): Promise<void> {
  for (const statement of [...statements, "UPDATE system_state SET revision = revision + 1"]) {
    await database.transaction((db) => db.$executeRawUnsafe(statement));
  }
}

export function excludeQueueHead(database: Database, validatorId: string, count: number): Promise<void> {
  const failures = JSON.stringify([{ validator_id: validatorId, attempt_number: 1, failed_at: 0 }]);
  return executeStatements(database, [
    `UPDATE ip_queue SET queue_partition = queue_partition || ' excluded', sc_failures = 1, last_attempt = 1, failures = '${failures}'
     WHERE registry_id IN (SELECT registry_id FROM ip_queue WHERE queue_partition IS NOT NULL ORDER BY sequence LIMIT ${count})`,
  ]);
}

/** Finishes every queued address of run 1, and adds run 2 with the results of its first /19. */
export function finishAllAddresses(database: Database): Promise<void> {
  const now = Date.now();
  const cycleColumns = `cycle_id, registry_id, number, run_id, result, reason, checks, sc_failures, retry_count,
                        superseded, pruned, submitted_at, finished_at`;
  const finishStatements = OUTCOMES.flatMap(({ result, reason, where }) => {
    const report = result === "fail" ? ({ status: "fail", reason } as const) : ({ status: "pass" } as const);
    const checks = SITES.map((site) =>
      toCheckResult(REACHABLE, site, { ...report, duration_ms: 31.4, evidence: { port: 8080 } }),
    );
    return [
      `INSERT INTO cycles (${cycleColumns})
       SELECT cycle_id, registry_id, 1, 1, '${result}', '${reason}', '${JSON.stringify(checks)}', 0, 0, false, false, ${now}, ${now}
       FROM ip_queue WHERE queue_partition IS NOT NULL AND ${where}`,
      `UPDATE ip_queue SET state = 'done', queue_partition = NULL, result = '${result}', reason = '${reason}', finished_at = ${now}
       WHERE queue_partition IS NOT NULL AND ${where}`,
    ];
  });
  return executeStatements(database, [
    ...finishStatements,
    `UPDATE ip_registry SET result = c.result, reason = c.reason, run_id = 1, cycle_id = c.cycle_id, last_cycle = 1,
       finished_at = c.finished_at FROM cycles c WHERE c.registry_id = ip_registry.registry_id`,
    `INSERT INTO ip_self_check_failures (registry_id, attempt_number, run_id, cycle_id, validator_id, seen_address, detail, failed_at)
     SELECT registry_id, 1, 1, cycle_id, 'v7', '192.0.2.254', 'Traffic left by the shared address.', ${now}
     FROM ip_queue WHERE sequence % 20 = 3`,
    ...SITES.map(
      (site) =>
        `INSERT INTO site_failures SELECT '${site}', registry_id, cycle_id FROM cycles WHERE result = 'fail'`,
    ),
    `INSERT INTO events (type, registry_id, run_id, cycle_id, payload, at)
     SELECT 'address_done', registry_id, 1, cycle_id, '{"result":"pass"}', ${now} FROM cycles`,
    "DELETE FROM tallies WHERE kind IN ('block', 'reason')",
    ...[0, 1].flatMap((runId) => [
      `INSERT INTO tallies SELECT ${runId}, 'block', ${BLOCK_NAME}, result, COUNT(*) FROM cycles GROUP BY ${BLOCK}, result`,
      `INSERT INTO tallies SELECT ${runId}, 'reason', reason, result, COUNT(*) FROM cycles GROUP BY reason, result`,
    ]),
    `UPDATE runs SET state = 'done', finished_at = ${now}`,
    "CREATE TABLE copied_run AS SELECT * FROM runs",
    `UPDATE copied_run SET id = 2, total = ${SMALL_RUN_SIZE}`,
    "INSERT INTO runs SELECT * FROM copied_run",
    "DROP TABLE copied_run",
    `INSERT INTO cycles (${cycleColumns})
     SELECT cycle_id + 10000000, registry_id, 0, 2, result, reason, checks, 0, 0, false, false, submitted_at, finished_at
     FROM cycles WHERE cycle_id <= ${SMALL_RUN_SIZE}`,
  ]);
}

export async function vacuumDatabase(databaseUrl: string): Promise<void> {
  const session = await openSession(createPostgresqlConfig(databaseUrl));
  await session.query("VACUUM ANALYZE").finally(() => session.end());
}
