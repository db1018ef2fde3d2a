import { join, query, sql } from "../db/sql.ts";
import type { Tx } from "../state/transaction.ts";

const BATCH_SIZE = 400;

/**
 * Deletes the check evidence and events of all but each address's last `keepCount` cycles. Keeps results,
 * self-check failures, the audit log, and the evidence of a result that is still current because later
 * cycles were cancelled. Returns the number of pruned cycles.
 */
export async function pruneHistory(
  tx: Tx,
  registryIds: readonly number[],
  keepCount = tx.settings.current.history_retention_cycles,
): Promise<number> {
  if (keepCount === 0 || registryIds.length === 0) return 0;
  const expiredCycles = await query<{ cycle_id: number; registry_id: number }>(
    await tx.read(),
    sql`SELECT c.cycle_id, c.registry_id FROM ip_registry r JOIN cycles c ON c.registry_id = r.registry_id
        WHERE r.registry_id IN (${join(registryIds)}) AND c.number <= r.last_cycle - ${keepCount}
          AND c.cycle_id <> r.cycle_id AND NOT c.pruned`,
  );
  for (let offset = 0; offset < expiredCycles.length; offset += BATCH_SIZE) {
    const cycles = expiredCycles.slice(offset, offset + BATCH_SIZE);
    const cycle_id = { in: cycles.map((cycle) => cycle.cycle_id) };
    const where = { cycle_id, registry_id: { in: cycles.map((cycle) => cycle.registry_id) } };
    const db = await tx.write();
    await db.cycle.updateMany({ where: { cycle_id }, data: { checks: [], pruned: true } });
    await db.attempt.updateMany({ where, data: { checks: [] } });
    await db.event.deleteMany({ where: { ...where, actor: null } });
  }
  return expiredCycles.length;
}
