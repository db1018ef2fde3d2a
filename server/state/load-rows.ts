import type { Db } from "../db/dialect.ts";
import { createIdFilter } from "../db/sql.ts";
import { castRows, type QueueRow } from "./rows.ts";
import type { Tx } from "./transaction.ts";

/** Addresses per transaction in bulk jobs, so that agent requests can run between the transactions. */
export const BULK_CHUNK_SIZE = 900;

export const indexByRegistryId = <Row extends { registry_id: number }>(
  rows: readonly Row[],
): Map<number, Row> => new Map(rows.map((row) => [row.registry_id, row]));

export const findQueueRows = async (db: Db, ids: readonly number[]): Promise<Map<number, QueueRow>> =>
  indexByRegistryId(
    castRows<QueueRow>(await db.queueRow.findMany({ where: { registry_id: createIdFilter(ids) } })),
  );

export const loadQueueRows = async (tx: Tx, ids: readonly number[]) => findQueueRows(await tx.read(), ids);
