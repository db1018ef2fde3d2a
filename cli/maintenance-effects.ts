/** The text in which `restore` and `restore --dry-run` report on the replaced database. */
import type { Header } from "../server/maintenance/backup-file.ts";
import type { Credential, RestoreEffects, Revocation } from "../server/maintenance/restore-effects.ts";
import { formatCount, formatNumber } from "./format.ts";
import { type Block, createTable } from "./output.ts";

const MAX_LISTED_RUNS = 20;

function describeRevocation({ type, name, action }: Revocation): string {
  if (action === "replaced") return type === "role" ? "keeps the lower role" : "only the newer one is valid";
  if (type === "user") return "stays removed";
  const isAgentToken = type === "validator_token" || type === "prober_token";
  return isAgentToken ? `stays revoked; \`ipvet fleet token ${name}\` issues a new one` : "stays revoked";
}

function formatCredentials(title: string, credentials: Credential[]): Block[] {
  const rows = createTable("TYPE NAME", credentials, ({ type, name }) => [type, name]);
  return rows ? [title, rows] : [];
}

function formatLostRuns(runIds: number[]): Block {
  const ids = runIds.slice(0, MAX_LISTED_RUNS).join(", ") + (runIds.length > MAX_LISTED_RUNS ? ", …" : "");
  const runCount = formatCount(runIds.length, "run");
  return runIds.length > 0 && `Lost, because the backup lacks them: ${runCount} (id ${ids}).`;
}

export function formatEffects(effects: RestoreEffects): Block[] {
  const { related, revocations, lost_credentials } = effects;
  return [
    formatLostRuns(effects.lost_run_ids),
    ...formatCredentials("Credentials that are lost, because the backup lacks them:", lost_credentials),
    related
      ? `Revocations carried over from the replaced database:${revocations.length > 0 ? "" : " none."}`
      : "The replaced database shares no history with the backup, so no revocation is carried over.",
    createTable("TYPE NAME EFFECT", revocations, (row) => [row.type, row.name, describeRevocation(row)]),
    ...formatCredentials(
      "Credentials that become valid. The replaced database has no record of them, so check that none was revoked:",
      effects.added_credentials,
    ),
  ];
}

/** Lists the tables whose row counts differ. */
export function formatRowCounts(current: Header["tables"], backup: Header["tables"]): Block {
  const tableNames = Object.keys({ ...current, ...backup }).filter((name) => current[name] !== backup[name]);
  return createTable("TABLE ROWS_NOW ROWS_IN_BACKUP", tableNames, (name) => [
    name,
    formatNumber(current[name] ?? 0),
    formatNumber(backup[name] ?? 0),
  ]);
}
