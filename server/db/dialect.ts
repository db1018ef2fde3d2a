import type { Batch } from "./bulk.ts";
import type { Prisma } from "./generated/sqlite/client.ts";

export type DialectName = "sqlite" | "postgresql";

/** Both generated clients have this shape, since they come from one schema. */
export type Db = Prisma.TransactionClient & {
  /** Runs `callback` with hash and merge joins disabled. Defined only on PostgreSQL's reader. */
  $withNestedLoopJoins?<Value>(callback: (db: Db) => Promise<Value>): Promise<Value>;
};

/** The exclusive right to call the cloud and run the timers. One server holds it at a time. */
export interface Leadership {
  /** Aborts when leadership is lost or released. */
  signal: AbortSignal;
  /** Throws unless leadership was confirmed recently: a process that was suspended may have lost it without an event. */
  assertHeld(): void;
}

/** The change log from which replicas apply each other's commits. */
export interface Journal {
  createEntry(revision: number, changeSet: string): Batch;
  /** Returns the change set of each commit after `knownRevision`, up to `storedRevision`; null if any is missing. */
  readChangeSets(
    db: Db,
    knownRevision: number,
    storedRevision: number,
  ): Promise<Record<string, unknown>[] | null>;
}

/** The operations that differ between SQLite and PostgreSQL. */
export interface Database {
  dialect: DialectName;
  /** Sees committed data only, and cannot write. */
  reader: Db;
  /**
   * Runs `callback` in a durable transaction that holds the write lock, passing the stored revision. Only `Writer`
   * calls it.
   */
  transaction<T>(callback: (db: Db, revision: number) => Promise<T>): Promise<T>;
  /** Writes the batches, and notifies the other servers on commit. */
  write(db: Db, batches: Batch[]): Promise<void>;
  /** Calls back when another server may have committed, until the signal aborts. */
  watch(onCommit: () => void, signal: AbortSignal): void;
  /** Returns null until `watch` has discovered another server. */
  getJournal(): Journal | null;
  /** Returns null while another server is the leader. Leadership ends when `signal` aborts, at the latest. */
  tryAcquireLeadership(signal: AbortSignal): Promise<Leadership | null>;
  close(): Promise<void>;
}

export const READ_REVISION = "SELECT revision FROM system_state";
export const TRANSACTION_LIMITS = { maxWait: 10_000, timeout: 120_000 };
