import type { Batch } from "./bulk.ts";
import { buildBatchParameters, buildBatchStatement } from "./postgresql-batch.ts";
import {
  createPostgresqlConfig,
  openSession,
  TAKE_WRITE_LOCK,
  TRY_LEADER_LOCK,
  wrapPostgresqlConnection,
} from "./postgresql-connection.ts";
import { createInUseError, FETCH_SIZE, type Row, type Store, type StoreMode } from "./store.ts";

const LIST_TABLES =
  "SELECT tablename AS name FROM pg_tables WHERE schemaname = current_schema() AND tablename <> 'replica_journal'";

export async function openPostgresqlStore(url: string, mode: StoreMode): Promise<Store> {
  const session = await openSession(createPostgresqlConfig(url));
  const connection = wrapPostgresqlConnection(session);
  const { execute, query } = connection;
  try {
    // While any server runs, one of them holds the leader lock.
    if (mode === "exclusive" && !(await query<{ taken: boolean }>(TRY_LEADER_LOCK))[0]?.taken)
      throw createInUseError();
    if (mode === "exclusive") await execute(`BEGIN; ${TAKE_WRITE_LOCK}`);
    else await execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  } catch (error) {
    await session.end();
    throw error;
  }

  return {
    ...connection,
    dialect: "postgresql",
    listTables: async () => (await query<{ name: string }>(LIST_TABLES)).map(({ name }) => name),
    async *readRows(table, condition = "true") {
      await execute(`DECLARE backup NO SCROLL CURSOR FOR SELECT * FROM "${table}" WHERE ${condition}`);
      const fetch = () => query<Row>(`FETCH ${FETCH_SIZE} FROM backup`);
      for (let rows = await fetch(); rows.length > 0; rows = await fetch()) yield rows;
      await execute("CLOSE backup");
    },
    run: (sql, values) => session.query(sql, values),
    insert(table, rows) {
      const batch: Batch = { table, key: [], mode: "insert", rows };
      return session.query(buildBatchStatement(batch), buildBatchParameters(batch));
    },
    async resetSequences() {
      const serials = await query<{ table_name: string; column_name: string }>(
        `SELECT table_name, column_name FROM information_schema.columns
         WHERE table_schema = current_schema() AND column_default LIKE 'nextval(%'`,
      );
      for (const { table_name: table, column_name: column } of serials) {
        const sequence = `pg_get_serial_sequence('"${table}"', '${column}')`;
        await execute(`SELECT setval(${sequence}, max("${column}")) FROM "${table}"`);
      }
    },
    close: () => session.end(),
  };
}
