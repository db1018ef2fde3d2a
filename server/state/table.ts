import type { Batch } from "../db/bulk.ts";

type Key = string | number;

export interface ReadonlyTable<Row, Index extends string = never> {
  readonly size: number;
  get(key: Key): Row | undefined;
  getAll(): Row[];
  findBy(index: Index, value: Key): Row[];
}

/** A container that tracks its unsaved changes. */
export interface ChangeTracker {
  /** Lets `Writer` detect whether a failed command made any change. */
  readonly changeCount: number;
  takeBatches(): Batch[];
  /** The JSON-serializable changes since the last call, or undefined if there are none. */
  takeChangeSet(): unknown;
  /** Applies a change set that another replica has committed. */
  applyChangeSet(changeSet: unknown): void;
}

interface TableDefinition<Row, Index extends string> {
  name: string;
  key: keyof Row & string;
  indexes?: Record<Index, (row: Row) => Key | null>;
  /** Selects the rows to keep in memory (default: all). Other rows are saved and then evicted. */
  isLive?: (row: Row) => boolean;
  onChange?: (key: Key, row: Row | null) => void;
}

/** The live rows of a table, in memory. Rows are immutable: an update replaces the object. */
export class Table<Row extends object, Index extends string = never>
  implements ReadonlyTable<Row, Index>, ChangeTracker
{
  changeCount = 0;
  private readonly rows = new Map<Key, Row>();
  private readonly unsavedRows = new Map<Key, Row | null>();
  private readonly changeSet: [Key, Row | null][] = [];
  /** The database version of each unsaved row that was in memory. */
  private readonly storedRows = new Map<Key, Row>();
  private readonly added = new Set<Key>();
  private readonly indexes: Map<string, { getValue: (row: Row) => Key | null; groups: Map<Key, Set<Key>> }>;

  constructor(
    private readonly definition: TableDefinition<Row, Index>,
    rows: Row[],
  ) {
    const indexes = Object.entries<(row: Row) => Key | null>(definition.indexes ?? {});
    this.indexes = new Map(indexes.map(([name, getValue]) => [name, { getValue, groups: new Map() }]));
    for (const row of rows) this.cacheRow(this.getKey(row), row);
  }

  get size(): number {
    return this.rows.size;
  }

  get(key: Key): Row | undefined {
    return this.rows.get(key);
  }

  /** Like `get`, but throws if the row is missing. */
  require(key: Key | null): Row {
    const row = key === null ? undefined : this.rows.get(key);
    if (!row) throw new Error(`${this.definition.name} has no live row ${key}`);
    return row;
  }

  getAll(): Row[] {
    return [...this.rows.values()];
  }

  findBy(index: Index, value: Key): Row[] {
    const keys = this.indexes.get(index)?.groups.get(value);
    return keys ? [...keys].map((key) => this.require(key)) : [];
  }

  put(row: Row): Row {
    this.applyChange(this.getKey(row), row);
    return row;
  }

  /** Like `put`, for a key that is not in the database. It is saved with an insert, not a slower upsert. */
  add(row: Row): Row {
    this.added.add(this.getKey(row));
    return this.put(row);
  }

  /** Patches the latest version of the row, which may be newer than `row`. */
  update(row: Row, patch: Partial<Row>): Row {
    const key = this.getKey(row);
    return this.put({ ...(this.rows.get(key) ?? this.unsavedRows.get(key) ?? row), ...patch });
  }

  delete(row: Row): void {
    this.applyChange(this.getKey(row), null);
  }

  takeBatches(): Batch[] {
    if (this.unsavedRows.size === 0) return [];
    const { name: table, key } = this.definition;
    const insertedRows: Row[] = [];
    const updatedRows: Row[] = [];
    const deletedKeys: object[] = [];
    for (const [id, row] of this.unsavedRows) {
      this.changeSet.push([id, row]);
      if (row) (this.added.has(id) ? insertedRows : updatedRows).push(row);
      else deletedKeys.push({ [key]: id });
    }
    const before = updatedRows.map((row) => this.storedRows.get(this.getKey(row)));
    this.unsavedRows.clear();
    this.storedRows.clear();
    this.added.clear();
    return [
      { table, key: [key], mode: "insert", rows: insertedRows },
      { table, key: [key], mode: "upsert", rows: updatedRows, before },
      { table, key: [key], mode: "delete", rows: deletedKeys },
    ];
  }

  takeChangeSet(): unknown {
    return this.changeSet.length > 0 ? this.changeSet.splice(0) : undefined;
  }

  applyChangeSet(changeSet: unknown): void {
    for (const [key, row] of changeSet as typeof this.changeSet) this.applyChange(key, row);
    this.unsavedRows.clear();
    this.storedRows.clear();
  }

  private getKey(row: Row): Key {
    return row[this.definition.key] as Key;
  }

  private applyChange(key: Key, row: Row | null): void {
    this.changeCount++;
    const storedRow = !this.unsavedRows.has(key) && this.rows.get(key);
    if (storedRow) this.storedRows.set(key, storedRow);
    this.unsavedRows.set(key, row);
    this.cacheRow(key, row && (this.definition.isLive?.(row) ?? true) ? row : null);
    this.definition.onChange?.(key, row);
  }

  private cacheRow(key: Key, row: Row | null): void {
    const previousRow = this.rows.get(key);
    if (row) this.rows.set(key, row);
    else this.rows.delete(key);

    for (const { getValue, groups } of this.indexes.values()) {
      const oldValue = previousRow ? getValue(previousRow) : null;
      const newValue = row ? getValue(row) : null;
      if (oldValue === newValue) continue;
      if (oldValue !== null && groups.get(oldValue)?.delete(key) && !groups.get(oldValue)?.size)
        groups.delete(oldValue);
      if (newValue !== null) groups.set(newValue, (groups.get(newValue) ?? new Set()).add(key));
    }
  }
}

/** One value that is patched and saved as a whole. */
export class Cell<Value extends object> implements ChangeTracker {
  changeCount = 0;
  private saved: Value;
  private published: Value;

  constructor(
    public current: Value,
    private readonly toBatch: (value: Value, saved: Value) => Batch,
  ) {
    this.saved = current;
    this.published = current;
  }

  update(patch: Partial<Value>): Value {
    this.changeCount++;
    this.current = { ...this.current, ...patch };
    return this.current;
  }

  takeBatches(): Batch[] {
    if (this.saved === this.current) return [];
    const batch = this.toBatch(this.current, this.saved);
    this.saved = this.current;
    return [batch];
  }

  takeChangeSet(): unknown {
    const changeSet = this.published === this.current ? undefined : this.current;
    this.published = this.current;
    return changeSet;
  }

  applyChangeSet(changeSet: unknown): void {
    this.current = this.saved = this.published = changeSet as Value;
  }
}
