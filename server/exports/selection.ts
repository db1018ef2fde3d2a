import { formatIsoTime } from "../../shared/clock.ts";
import type { Clearance, Selection } from "../../shared/contracts/addresses.ts";
import { type ExportFormat, isPassingResult } from "../../shared/contracts/limits.ts";
import { AppError } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import { registryIdToAddress, toRegistryId } from "../db/registry-id.ts";
import { selectChunks, selectIds } from "../registry/select.ts";
import { loadCycleChecks, loadProfileNames, loadRegistryItems } from "../registry/views.ts";
import { loadQueueItems } from "../runs/queue-views.ts";
import { findRun } from "../runs/views.ts";
import { findCaveats, restrictToPassing } from "./caveats.ts";
import { type ExportRow, exportResults } from "./formats.ts";
import { selectSafeAddresses } from "./safe.ts";

type Chunks = AsyncIterable<number[]> | number[][];

const MAX_REPORT_CAVEAT_ADDRESSES = 1000;
const MAX_HEADER_CAVEAT_ADDRESSES = 5;

async function loadPage(context: Context, selection: Selection, ids: number[]): Promise<ExportRow[]> {
  const { db } = context;
  const items = await (selection.source === "queue"
    ? loadQueueItems(context, ids)
    : loadRegistryItems(db, ids, selection.run_id));
  const cycleIds = items.flatMap(({ cycle_id }) => cycle_id ?? []);
  const checks = await loadCycleChecks(db, cycleIds);
  const runIds = items.flatMap(({ run_id }) => run_id ?? []);
  const getProfileName = await loadProfileNames(db, runIds);
  return items.map((item) => ({
    address: item.address,
    result: item.result,
    reason: item.reason,
    explanation: item.explanation ?? "",
    run_id: item.run_id,
    profile: item.run_id ? getProfileName(item.run_id) : null,
    finished_at: item.finished_at,
    self_check_failed_on: item.self_check_failed_on,
    checks: checks.get(item.cycle_id ?? 0) ?? [],
  }));
}

/** Prefetches one page, so that PostgreSQL reads while this process writes. */
async function* exportRows(
  context: Context,
  selection: Selection,
  chunks: Chunks,
): AsyncGenerator<ExportRow[]> {
  let page: Promise<ExportRow[]> | undefined;
  for await (const ids of chunks) {
    const next = loadPage(context, selection, ids);
    // Avoids an unhandled rejection; the error is thrown when the page is yielded.
    next.catch(() => {});
    if (page) yield page;
    page = next;
  }
  if (page) yield page;
}

async function* exportAddresses(chunks: Chunks): AsyncGenerator<string[]> {
  for await (const ids of chunks) yield ids.map(registryIdToAddress);
}

/** Filters again, because a result can change between selecting an address and reading its row. */
async function* filterSafeRows(
  pages: AsyncIterable<ExportRow[]>,
  cleared: number[][],
  includesFailures: boolean,
): AsyncGenerator<ExportRow[]> {
  const ids = new Set(includesFailures ? cleared.flat() : []);
  const isIncluded = ({ address, result }: ExportRow) =>
    isPassingResult(result) ? !includesFailures || ids.has(toRegistryId(address)) : includesFailures;
  for await (const page of pages) {
    const includedRows = page.filter(isIncluded);
    if (includedRows.length > 0) yield includedRows;
  }
}

export async function exportSelection(
  context: Context,
  selection: Selection,
  { format, safe }: { format: ExportFormat; safe: boolean },
) {
  // Only the HTML report also includes failures and caveats.
  const isReport = format === "html";
  if (safe && !isReport && restrictToPassing(selection).result.length === 0)
    throw new AppError(
      "invalid_input",
      "A safe export contains only passing addresses, but the result filter has neither pass nor partial.",
    );
  const now = context.clock.now();
  const run = selection.run_id ? await findRun(context, selection.run_id) : undefined;
  // An invalid filter must be rejected before the first byte is sent.
  await selectIds(context.db, selection, { limit: 1 });
  const { cleared, caveats } = safe
    ? await selectSafeAddresses(context, selection, MAX_REPORT_CAVEAT_ADDRESSES)
    : {
        cleared: null,
        caveats: isReport ? await findCaveats(context, selection, MAX_REPORT_CAVEAT_ADDRESSES) : [],
      };
  const getChunks = () => (cleared && !isReport ? cleared : selectChunks(context.db, selection));
  const rows = exportRows(context, selection, getChunks());
  const file = exportResults(format, {
    title: run ? `Run ${run.id}${run.name ? `: ${run.name}` : ""}` : "Addresses",
    generatedAt: formatIsoTime(now),
    run,
    caveats,
    rows: cleared ? filterSafeRows(rows, cleared, isReport) : rows,
    addresses: exportAddresses(getChunks()),
  });
  const clearance: Clearance | null = cleared && {
    cleared: cleared.reduce((count, ids) => count + ids.length, 0),
    caveats: caveats.map((caveat) => ({
      ...caveat,
      addresses: caveat.addresses.slice(0, MAX_HEADER_CAVEAT_ADDRESSES),
    })),
  };
  return { ...file, name: `ipvet-${run ? `run-${run.id}` : selection.source}.${file.extension}`, clearance };
}
