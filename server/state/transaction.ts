import type { Random } from "../../shared/clock.ts";
import type { Batch } from "../db/bulk.ts";
import type { Database, Db } from "../db/dialect.ts";
import { buildIdCondition, sql } from "../db/sql.ts";
import type { LiveState, LoadedState, Tables } from "./live-state.ts";
import type * as records from "./rows.ts";

/** Above this row count, a replica reloads the state as fast as it applies a journal entry. */
const MAX_JOURNAL_ROWS = 2000;

/** The tables that commands append to and that are not part of the live state. */
interface History {
  ip_registry: Pick<records.RegistryEntry, "registry_id" | "address"> & Partial<records.RegistryEntry>;
  cycles: records.Cycle;
  ip_self_check_failures: records.SelfCheckFailure;
  site_failures: records.SiteFailure;
}

type EventSubject = Partial<Pick<records.NewEvent, "registry_id" | "run_id" | "cycle_id" | "actor">>;

/** The mutable live state of a command. Its changes are committed atomically. */
export interface Tx extends Tables, Pick<LiveState, "partitions" | "now"> {
  random: Random;
  emitEvent(type: string, subject: EventSubject, payload?: Record<string, unknown>): void;
  addToCounter(counter: records.AggregateCounter): void;
  /** Inserts `rows`, which must all have the same columns. */
  insertHistory<Name extends keyof History>(table: Name, ...rows: History[Name][]): void;
  /** Inserts `entry`, or updates only the given columns of the existing row. */
  upsertRegistryEntry(entry: History["ip_registry"]): void;
  /** Clears `superseded` on a cycle, so that it counts in its run again. */
  reinstateCycle(cycleId: number): void;
  /** Flushes pending changes and returns the database, to read rows outside the live state. */
  read(): Promise<Db>;
  /** Like `read`, to write to tables outside the live state. */
  write(): Promise<Db>;
}

/** Accumulates the changes of a batch of commands and saves them. */
export class Transaction {
  readonly tx: Tx;
  /** Everything saved so far, for the commit listeners. */
  readonly savedBatches: Batch[] = [];
  readonly events: records.NewEvent[] = [];
  private wroteDirectly = false;
  private ownChangeCount = 0;
  private savedEventCount = 0;
  private readonly history = new Map<string, Batch & { rows: object[] }>();
  private readonly reinstatedCycleIds: number[] = [];
  private readonly counters = new Map<string, records.AggregateCounter & { count: number }>();

  constructor(
    private readonly state: LoadedState,
    private readonly database: Database,
    private readonly db: Db,
    now: number,
    random: Random,
  ) {
    const flushAndGetDb = async () => {
      await this.flush();
      return db;
    };
    this.tx = {
      partitions: state.partitions,
      ...state.tables,
      now,
      random,
      emitEvent: (type, subject, payload = {}) => {
        const { registry_id = null, run_id = null, cycle_id = null, actor = null } = subject;
        this.ownChangeCount++;
        this.events.push({ type, registry_id, run_id, cycle_id, actor, payload, at: now });
      },
      addToCounter: (counter) => {
        this.ownChangeCount++;
        const id = `${counter.run_id} ${counter.kind} ${counter.key} ${counter.outcome}`;
        const sum = this.counters.get(id);
        if (sum) sum.count += counter.count;
        else this.counters.set(id, { ...counter });
      },
      insertHistory: (table, ...rows) => this.addHistoryRows(table, "insert", rows),
      upsertRegistryEntry: (entry) => this.addHistoryRows("ip_registry", "upsert", [entry]),
      reinstateCycle: (cycleId) => void this.reinstatedCycleIds.push(cycleId),
      read: flushAndGetDb,
      write: () => {
        this.ownChangeCount++;
        this.wroteDirectly = true;
        return flushAndGetDb();
      },
    };
  }

  get changeCount(): number {
    let count = this.ownChangeCount;
    for (const table of Object.values(this.state.tables)) count += table.changeCount;
    return count;
  }

  /** Called between commands, so that the head of every queue partition is cached. */
  async refillPartitions(): Promise<void> {
    await this.state.partitions.refill(await this.tx.read());
  }

  /** Saves the remaining changes. Returns true if the transaction changed anything. */
  async finish(): Promise<boolean> {
    const { system } = this.state.tables;
    const batches = this.takeBatches();
    if (batches.length === 0 && this.savedBatches.length === 0 && !this.wroteDirectly) return false;
    system.update({ revision: system.current.revision + 1, committed_at: this.tx.now });
    const remaining = [...batches.filter(({ table }) => table !== "system_state"), ...system.takeBatches()];
    await this.save([...remaining, ...this.createJournalBatches(remaining)]);
    return true;
  }

  private addHistoryRows(table: keyof History, mode: Batch["mode"], rows: object[]): void {
    if (!rows[0]) return;
    this.ownChangeCount++;
    const batchKey = `${mode} ${table} ${Object.keys(rows[0])}`;
    const batch = this.history.get(batchKey) ?? { table, key: ["registry_id"], mode, rows: [] };
    this.history.set(batchKey, batch);
    batch.rows.push(...rows);
  }

  private createJournalBatches(remaining: Batch[]): Batch[] {
    const { tables } = this.state;
    const changeSets = Object.entries(tables).map(([name, table]) => [name, table.takeChangeSet()]);
    const journal = this.database.getJournal();
    if (!journal || this.wroteDirectly) return [];
    const rowCount = [...this.savedBatches, ...remaining].reduce((sum, { rows }) => sum + rows.length, 0);
    if (rowCount > MAX_JOURNAL_ROWS) return [];
    const { revision } = tables.system.current;
    return [journal.createEntry(revision, JSON.stringify(Object.fromEntries(changeSets)))];
  }

  private flush(): Promise<void> {
    return this.save(this.takeBatches());
  }

  private async save(batches: Batch[]): Promise<void> {
    if (batches.length === 0) return;
    await this.database.write(this.db, batches);
    const cycleIds = this.reinstatedCycleIds.splice(0);
    if (cycleIds.length > 0)
      await this.db.$executeRaw(
        sql`UPDATE cycles SET superseded = false WHERE ${buildIdCondition("cycle_id", cycleIds)}`,
      );
    this.savedBatches.push(...batches);
  }

  private takeBatches(): Batch[] {
    const batches: Batch[] = Object.values(this.state.tables).flatMap((table) => table.takeBatches());
    const counters = [...this.counters.values()];
    batches.push(
      ...this.history.values(),
      { table: "events", key: [], mode: "insert", rows: this.events.slice(this.savedEventCount) },
      { table: "tallies", key: ["run_id", "kind", "key", "outcome"], mode: "add", rows: counters },
    );
    this.savedEventCount = this.events.length;
    this.history.clear();
    this.counters.clear();
    return batches.filter(({ rows }) => rows.length > 0);
  }
}
