/** Integrity audit. Reads a bounded batch inside the writer's transaction, so it sees no partial change. */

import type { FaultKind } from "../../shared/contracts/healing.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import type { Db } from "../db/dialect.ts";
import { registryIdToAddress } from "../db/registry-id.ts";
import { query, type Sql, sql } from "../db/sql.ts";
import type { Leader } from "../leader/leader.ts";
import type { BindingState } from "../providers/provider.ts";
import type { HealingState } from "../state/healing-tables.ts";
import type { Validator } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { raiseFault } from "./escalations.ts";
import { requireRecovery } from "./host.ts";

const BATCH_ROW_COUNT = 5000;
/** One fault already stops self-healing, and an operator has to clear each fault individually. */
const MAX_OPEN_FAULTS = 10;

type Violation = [kind: FaultKind, detail: string];

function raiseFaults(tx: Tx, violations: Violation[]): void {
  for (const [kind, detail] of violations)
    if (tx.faults.size < MAX_OPEN_FAULTS) raiseFault(tx, null, kind, detail);
}

async function checkOpenAttempts(db: Db): Promise<Violation[]> {
  const openAttempts = await query<{ address: string; slot_id: string; matches: number }>(
    db,
    sql`SELECT a.address, a.slot_id,
          CASE WHEN a.purpose <> 'test' OR (q.state = a.state AND q.cycle_id = a.cycle_id) THEN 1 ELSE 0 END AS matches
        FROM attempts a LEFT JOIN ip_queue q ON q.registry_id = a.registry_id
        WHERE a.closed_at IS NULL`,
  );
  const violations: Violation[] = [];
  const leased = new Set<string>();
  for (const { address, slot_id, matches } of openAttempts) {
    if (!matches)
      violations.push(["lease_without_row", `The open attempt on ${address} does not match its row.`]);
    for (const resource of [address, `Slot ${slot_id}`]) {
      if (leased.has(resource))
        violations.push(["double_lease", `${resource} has more than one open attempt.`]);
      leased.add(resource);
    }
  }
  return violations;
}

const ROW_RULES: [kind: FaultKind, description: string, condition: Sql][] = [
  ["broken_row", "has a state that contradicts its result", sql`(q.state = 'done') = (q.result IS NULL)`],
  [
    "broken_row",
    "can be claimed but is not queued",
    sql`q.queue_partition IS NOT NULL AND q.state <> 'queued'`,
  ],
  [
    "broken_row",
    "is not in the registry",
    sql`(SELECT r.registry_id FROM ip_registry r WHERE r.registry_id = q.registry_id) IS NULL`,
  ],
  [
    "broken_row",
    "is unfinished in a run that is not open",
    sql`q.state <> 'done' AND q.run_id NOT IN (SELECT id FROM runs WHERE finished_at IS NULL)`,
  ],
  [
    "row_without_lease",
    "is in flight with no open attempt",
    sql`q.state NOT IN ('queued', 'done') AND q.waits_for IS NULL AND q.registry_id NOT IN
        (SELECT registry_id FROM attempts WHERE closed_at IS NULL AND purpose = 'test')`,
  ],
];

/** Checks the next batch of queue rows after `audited_through`, and wraps around at the end. */
async function checkNextRows(tx: Tx): Promise<Violation[]> {
  const db = await tx.read();
  const cursor = tx.healing.current.audited_through;
  const firstId = cursor === null ? -(2 ** 31) : cursor + 1;
  const lastRow = await db.queueRow.findFirst({
    where: { registry_id: { gte: firstId } },
    select: { registry_id: true },
    orderBy: { registry_id: "asc" },
    skip: BATCH_ROW_COUNT - 1,
  });
  tx.healing.update({ audited_through: lastRow?.registry_id ?? null });

  const violations: Violation[] = [];
  for (const [kind, description, condition] of ROW_RULES) {
    const rows = await query<{ registry_id: number }>(
      db,
      sql`SELECT q.registry_id FROM (
            SELECT registry_id, run_id, state, result, queue_partition, waits_for FROM ip_queue
            WHERE registry_id >= ${firstId} ORDER BY registry_id LIMIT ${BATCH_ROW_COUNT}
          ) q WHERE ${condition} LIMIT ${MAX_OPEN_FAULTS}`,
    );
    for (const { registry_id } of rows)
      violations.push([kind, `${registryIdToAddress(registry_id)} ${description}.`]);
  }
  return violations;
}

function checkPort(tx: Tx, previous: Validator, port: BindingState | null): Violation[] {
  const { id, binding, server_id, created_at } = previous;
  const validator = tx.validators.get(id);
  // An operator may have drained or replaced it while the cloud was being read.
  if (validator?.created_at !== created_at || validator.drained) return [];
  const toViolations = (text: string): Violation[] => [["port_changed", `Port ${binding} of ${id} ${text}.`]];
  if (!port) return toViolations("no longer exists");
  if (port.serverId !== server_id)
    return toViolations(`is on ${port.serverId ?? "no server"}, not on ${server_id}`);
  const slots = tx.slots.findBy("validator", id);
  const missingSlot = slots.find(({ fixed_ip }) => !port.fixedIps.includes(fixed_ip));
  return missingSlot ? toViolations(`no longer has ${missingSlot.fixed_ip}`) : [];
}

/** Reads ports sequentially, so attaches are not starved of permits. A failed read raises no fault. */
async function checkPorts({ provider, writer, signal, run }: Leader): Promise<void> {
  if (!provider) return;
  const portStates: [Validator, BindingState | null][] = [];
  for (const validator of await writer.read(({ validators }) => validators.getAll())) {
    const port = await provider.getBinding(validator.binding, { signal }).catch(() => undefined);
    if (port === undefined) break;
    portStates.push([validator, port]);
  }
  const findViolations = (tx: Tx) => portStates.flatMap((portState) => checkPort(tx, ...portState));
  await run((tx) => raiseFaults(tx, findViolations(tx)));
}

export async function runIntegrityAudit(
  leader: Leader,
  { version, policy }: NonNullable<HealingState["approved"]>,
): Promise<void> {
  const { signal } = leader;
  await leader.run(async (tx) => {
    raiseFaults(tx, [...(await checkOpenAttempts(await tx.read())), ...(await checkNextRows(tx))]);
  });
  await checkPorts(leader);

  // Detects an invalid credential before a recovery needs it.
  const checkCredential = async (credential: string) =>
    requireRecovery(leader.provider).checkHealth({ credential, signal });
  const healer_error = policy.cloud
    ? await checkCredential(policy.cloud).then(() => null, toErrorMessage)
    : null;
  if (signal.aborted) return;
  await leader.run((tx) => {
    if (tx.healing.current.approved?.version === version)
      tx.healing.update({ healer_error, audited_at: tx.now });
  });
}
