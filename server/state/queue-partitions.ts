import type { Db } from "../db/dialect.ts";
import { query, sql } from "../db/sql.ts";
import { castRows, type QueueRow } from "./rows.ts";

const INITIAL_FETCH_SIZE = 16;
const MAX_FETCH_SIZE = 256;
/** More than 1, because a control attempt may have reserved the address of the first row. */
const MIN_CACHED_ROWS = 4;

interface Partition {
  /** The first rows of the partition, ordered by `sequence`. */
  rows: QueueRow[];
  /** True if `rows` contains every row of the partition. */
  isComplete: boolean;
  fetchSize: number;
}

/**
 * Caches the first rows of each queue partition. A claim reads one row per partition, so its cost depends
 * neither on the queue length nor on the number of rows that the validator is excluded from.
 */
export class QueuePartitions {
  private readonly partitions = new Map<string, Partition>();
  private readonly partitionKeyByRowId = new Map<number, string>();

  static async load(db: Db): Promise<QueuePartitions> {
    // One index lookup per partition; DISTINCT would scan every row.
    const keyRows = await query<{ name: string }>(
      db,
      sql`WITH RECURSIVE partition_keys(name) AS (
            SELECT MIN(queue_partition) FROM ip_queue WHERE queue_partition IS NOT NULL
            UNION ALL
            SELECT (SELECT MIN(queue_partition) FROM ip_queue WHERE queue_partition > partition_keys.name)
            FROM partition_keys WHERE name IS NOT NULL
          ) SELECT name FROM partition_keys WHERE name IS NOT NULL`,
    );
    const cache = new QueuePartitions();
    for (const { name } of keyRows)
      cache.partitions.set(name, { rows: [], isComplete: false, fetchSize: INITIAL_FETCH_SIZE });
    await cache.refill(db);
    return cache;
  }

  /** The first row of each partition that satisfies `isAvailable`, ordered by `sequence`. */
  getHeads(isAvailable: (row: QueueRow) => boolean = () => true): QueueRow[] {
    const heads: QueueRow[] = [];
    for (const { rows } of this.partitions.values()) {
      const head = rows.find(isAvailable);
      if (head) heads.push(head);
    }
    return heads.sort((a, b) => a.sequence - b.sequence);
  }

  /** Applies a change of a queue row to the cache. `row` is null for a deletion. */
  trackRow(id: number, row: QueueRow | null): void {
    this.removeRow(id);
    if (row?.queue_partition) this.insertRow(row.queue_partition, row);
  }

  get needsRefill(): boolean {
    for (const partition of this.partitions.values()) if (isBelowMinimum(partition)) return true;
    return false;
  }

  /** All pending changes must have been flushed to `db`. */
  async refill(db: Db): Promise<void> {
    for (const [key, partition] of this.partitions) {
      if (!isBelowMinimum(partition)) continue;
      const take = partition.fetchSize;
      for (const row of partition.rows) this.partitionKeyByRowId.delete(row.registry_id);
      partition.rows = castRows(
        await db.queueRow.findMany({ where: { queue_partition: key }, orderBy: { sequence: "asc" }, take }),
      );
      for (const row of partition.rows) this.partitionKeyByRowId.set(row.registry_id, key);
      partition.isComplete = partition.rows.length < take;
      partition.fetchSize = Math.min(take * 2, MAX_FETCH_SIZE);
      if (partition.rows.length === 0) this.partitions.delete(key);
    }
  }

  private removeRow(id: number): void {
    const key = this.partitionKeyByRowId.get(id);
    const partition = key === undefined ? undefined : this.partitions.get(key);
    if (key === undefined || !partition) return;
    this.partitionKeyByRowId.delete(id);
    partition.rows = partition.rows.filter((row) => row.registry_id !== id);
    if (partition.isComplete && partition.rows.length === 0) this.partitions.delete(key);
  }

  private insertRow(key: string, row: QueueRow): void {
    const partition = this.partitions.get(key) ?? {
      rows: [],
      isComplete: true,
      fetchSize: INITIAL_FETCH_SIZE,
    };
    this.partitions.set(key, partition);
    const index = partition.rows.findLastIndex(({ sequence }) => sequence <= row.sequence) + 1;
    // A row that sorts after the cached rows is not cached, because unfetched rows may precede it.
    if (index === partition.rows.length && !partition.isComplete) return;
    partition.rows.splice(index, 0, row);
    this.partitionKeyByRowId.set(row.registry_id, key);

    for (const evictedRow of partition.rows.splice(MAX_FETCH_SIZE)) {
      this.partitionKeyByRowId.delete(evictedRow.registry_id);
      partition.isComplete = false;
    }
  }
}

const isBelowMinimum = ({ rows, isComplete }: Partition) => !isComplete && rows.length < MIN_CACHED_ROWS;
