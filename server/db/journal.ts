/**
 * The change sets of the latest commits, so that other replicas need not reload the live state after each. It is only
 * a cache: a replica that misses an entry reloads. It is therefore in neither the schema nor backups.
 */
import type { Journal } from "./dialect.ts";
import { query, sql } from "./sql.ts";

const MAX_ENTRIES = 256;

/**
 * Run at every start, since a restored database reuses revision numbers. `place` is the ring-buffer index and `news`
 * the change set; they keep these names because every release shares the table and no migration covers it.
 */
export const RESET_JOURNAL = `
  DO $$ BEGIN IF to_regclass('replica_journal') IS NULL THEN
    CREATE UNLOGGED TABLE replica_journal (place integer PRIMARY KEY, revision float8 NOT NULL, news text NOT NULL);
    ALTER TABLE replica_journal ALTER news SET STORAGE EXTERNAL;
  END IF; END $$;
  DELETE FROM replica_journal`;

export const journal: Journal = {
  createEntry: (revision, changeSet) => ({
    table: "replica_journal",
    key: ["place"],
    mode: "upsert",
    rows: [{ place: revision % MAX_ENTRIES, revision, news: changeSet }],
  }),

  async readChangeSets(db, knownRevision, storedRevision) {
    if (storedRevision < knownRevision || storedRevision - knownRevision > MAX_ENTRIES) return null;
    const entries = await query<{ news: string }>(
      db,
      sql`SELECT news FROM replica_journal WHERE revision > ${knownRevision} ORDER BY revision`,
    );
    if (entries.length !== storedRevision - knownRevision) return null;
    return entries.map(({ news }) => JSON.parse(news));
  },
};
