/** The commands that open the database directly, on the server's host. */

import { statSync } from "node:fs";
import { describeDatabase } from "../server/db/location.ts";
import type { Header, OnProgress } from "../server/maintenance/backup-file.ts";
import { createIntegerParser } from "../shared/command-line.ts";
import { AppError, toErrorMessage } from "../shared/errors.ts";
import { createCliCommand, LOCAL_ACTOR } from "./command.ts";
import { formatCount, formatNumber, formatTimestamp } from "./format.ts";
import { formatEffects, formatRowCounts } from "./maintenance-effects.ts";
import { print, printMessage, printOutcome } from "./output.ts";
import { startProgress } from "./progress.ts";
import type { ConfigFlags } from "./server-config.ts";
import { waitForStopSignal } from "./signals.ts";

interface Flags extends ConfigFlags {
  json?: boolean;
  force?: boolean;
  dryRun?: boolean;
}

type RestoreFlags = Flags & { copyTo?: string };

const createDatabaseCommand = (usage: string, description: string, examples: string[]) =>
  createCliCommand(usage, `${description} Set IPVET_DATABASE_URL for PostgreSQL.`, examples)
    .option("--config <file>", "the server's configuration file")
    .option("--data-dir <directory>", "the server's data directory (default: ipvet-data)")
    .option("--json", "print one JSON value");

const loadLocation = async (flags: Flags) => (await import("./server-config.ts")).loadConfig(flags);

async function withProgress<Value>(action: (onProgress: OnProgress) => Promise<Value>): Promise<Value> {
  const progress = await startProgress();
  return action(progress.update).finally(progress.stop);
}

function summarizeBackup(file: string, { migrations, ...header }: Header) {
  const rows = Object.values(header.tables).reduce((sum, rowCount) => sum + rowCount, 0);
  const { size: bytes } = statSync(file);
  return { file, bytes, rows, ...header, migrations: migrations.map(({ name }) => name) };
}

export const backup = createDatabaseCommand(
  "backup <file>",
  "Write the database to a file. The server may keep running.",
  ["backup ipvet-$(date +%F).backup", "backup --config /etc/ipvet/ipvet.yaml --force latest.backup"],
)
  .option("--force", "replace an earlier backup of that name")
  .action(async (file: string, flags: Flags) => {
    const { backUp } = await import("../server/maintenance/backup.ts");
    const location = await loadLocation(flags);
    const shutdown = new AbortController();
    void waitForStopSignal().then(() => shutdown.abort());
    const options = { force: flags.force, signal: shutdown.signal };
    const header = await withProgress((onProgress) => backUp(location, file, { ...options, onProgress }));
    const summary = summarizeBackup(file, header);
    const [rows, size] = [formatCount(summary.rows, "row"), formatCount(summary.bytes, "byte")];
    printOutcome(flags, summary, `Wrote ${rows} of ${describeDatabase(location)} to ${file} (${size}).`);
  });

export const restore = createDatabaseCommand(
  "restore <file>",
  "Fill the database from a backup of either kind of database. Stop the server first.",
  [
    "restore --dry-run latest.backup    # verify the file, and show what a restore would change",
    "restore --data-dir /var/lib/ipvet latest.backup",
    "restore --config /etc/ipvet/ipvet.yaml --force latest.backup",
  ],
)
  .option("--force", "replace the database's contents, keeping a copy of it and its revocations")
  .option(
    "--copy-to <file>",
    "where --force writes that copy (default: replaced-TIME.backup in the data directory)",
  )
  .option("--dry-run", "verify the file and show what would be replaced, without changing anything")
  .action((file: string, flags: RestoreFlags) =>
    (flags.dryRun ? printRestorePreview : runRestore)(file, flags),
  );

const describeBackup = ({ rows, created_at, ipvet_version }: ReturnType<typeof summarizeBackup>): string =>
  `${formatCount(rows, "row")}, as ipvet ${ipvet_version} held them at ${formatTimestamp(created_at)}`;

async function printRestorePreview(file: string, flags: RestoreFlags): Promise<void> {
  const { verifyBackup } = await import("../server/maintenance/restore.ts");
  const { previewRestore } = await import("../server/maintenance/restore-preview.ts");
  const { header, records } = await withProgress((onProgress) => verifyBackup(file, { onProgress }));
  const summary = summarizeBackup(file, header);
  printMessage(`${file} is valid: ${describeBackup(summary)}.`);

  // The exit status reports on the file alone, so an unusable configuration is a warning too.
  const { replaced, error, databaseName } = await loadLocation(flags).then(
    async (location) => ({
      ...(await previewRestore(location, records)),
      databaseName: describeDatabase(location),
    }),
    (cause) => ({ replaced: undefined, error: toErrorMessage(cause), databaseName: "the database" }),
  );
  if (replaced)
    printMessage(
      `With --force, a restore would copy ${databaseName} and then replace it. Nothing was changed.`,
    );
  else if (!error)
    printMessage(`A restore would replace nothing: ${databaseName} does not exist or is empty.`);
  const blocks = replaced
    ? [replaced.tables && formatRowCounts(replaced.tables, header.tables), ...formatEffects(replaced)]
    : [];
  print(flags, { ...summary, replaced, database_error: error }, ...blocks);
  if (error) printMessage(`warning: A restore into ${databaseName} would fail: ${error}`);
}

async function runRestore(file: string, flags: RestoreFlags): Promise<void> {
  const { restore } = await import("../server/maintenance/restore.ts");
  const location = await loadLocation(flags);
  const options = { actor: LOCAL_ACTOR, force: flags.force, copyFile: flags.copyTo };
  const { replaced, ...result } = await withProgress((onProgress) =>
    restore(location, file, { ...options, onProgress }),
  );
  const summary = summarizeBackup(file, result);
  printMessage(`Restored into ${describeDatabase(location)}: ${describeBackup(summary)}.`);
  printMessage(
    replaced
      ? `The replaced database is saved as the backup ${replaced.copy_file}`
      : "Tokens and passwords are those of the backup: repeat any revocation made since.",
  );
  print(flags, { ...summary, replaced }, ...(replaced ? formatEffects(replaced) : []));
  printMessage("Start the server and run `ipvet doctor`.");
}

export const cleanup = createDatabaseCommand(
  "cleanup",
  "Remove old history. Results and self-check failures always stay. The server may keep running.",
  ["cleanup --keep-cycles 3 --older-than 90 --dry-run", "cleanup --older-than 730 --audit"],
)
  .option(
    "--keep-cycles <n>",
    "keep the evidence and events of each address's last N cycles; 0 keeps all (default: the setting history_retention_cycles)",
    createIntegerParser(0, 10_000),
  )
  .option(
    "--older-than <days>",
    "remove older events that belong to no cycle, and older attempts of no cycle that keeps its evidence",
    createIntegerParser(1, 36_500),
  )
  .option("--audit", "with --older-than, remove older entries of the audit log too")
  .option("--dry-run", "count, and remove nothing")
  .action(async (flags: Flags & { keepCycles?: number; olderThan?: number; audit?: boolean }) => {
    const { keepCycles, olderThan: olderThanDays, audit, dryRun = false } = flags;
    if (audit && !olderThanDays) throw new AppError("invalid_input", "--audit needs --older-than.");
    const { cleanUpAt } = await import("../server/maintenance/cleanup.ts");
    const location = await loadLocation(flags);
    const options = { actor: LOCAL_ACTOR, keepCycles, olderThanDays, audit, dryRun };
    const result = await withProgress((onProgress) => cleanUpAt(location, { ...options, onProgress }));
    print(flags, { dry_run: dryRun, ...result }, [
      ["WHAT", dryRun ? "WOULD_REMOVE" : "REMOVED"],
      ...Object.entries(result.removed).map(([category, rows]) => [category, formatNumber(rows)]),
    ]);
    if (result.keep_cycles === 0 && !olderThanDays)
      printMessage("All history is kept unless you give --keep-cycles or --older-than.");
  });
