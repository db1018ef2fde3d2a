/**
 * The rows from which a restore plans revocations. They are read from a backup or a database at any migration
 * version, so a migration that renames one of these columns must keep its old name readable here.
 */

import type { Store } from "../db/store.ts";
import type { TableRows } from "./backup-file.ts";

export type TokenRecord = {
  id: string;
  hash: string;
  kind: "api" | "agent" | "session" | "link";
  subject: string;
  role: string;
  created_at: number;
  expires_at: number | null;
};
export type UserRecord = { name: string; role: string; password_hash: string | null; created_at: number };
export type CreationRecord = { id: string | number; created_at: number };
export type AuditRecord = {
  id: number;
  type: string;
  actor: string;
  payload: Record<string, unknown>;
  at: number;
};

/** By table name. `events` holds only the audit log. */
export interface AccessRecords {
  tokens: TokenRecord[];
  users: UserRecord[];
  validators: CreationRecord[];
  runs: CreationRecord[];
  events: AuditRecord[];
}

export const createAccessRecords = (): AccessRecords => ({
  tokens: [],
  users: [],
  validators: [],
  runs: [],
  events: [],
});

/** Ignores the rows of other tables. */
export function addAccessRecords(records: AccessRecords, { table, rows }: TableRows): void {
  if (!Object.hasOwn(records, table)) return;
  const tableRecords: unknown[] = records[table as keyof AccessRecords];
  tableRecords.push(...(table === "events" ? rows.filter(({ actor }) => actor !== null) : rows));
}

export async function readAccessRecords(store: Store): Promise<AccessRecords> {
  const records = createAccessRecords();
  for (const table of Object.keys(records)) {
    for await (const rows of store.readRows(table, table === "events" ? "actor IS NOT NULL" : "true"))
      addAccessRecords(records, { table, rows });
  }
  return records;
}
