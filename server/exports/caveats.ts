/** The caveats of an export, shared by the CLI, the console and the HTML report. */
import { parsePrefixRange, toNumber } from "../../shared/address.ts";
import type { Caveat, Selection } from "../../shared/contracts/addresses.ts";
import { isPassingResult, PASSING_RESULTS } from "../../shared/contracts/limits.ts";
import type { CaveatKind } from "../../shared/contracts/states.ts";
import { CAVEAT_MESSAGES } from "../../shared/reasons.ts";
import type { Context } from "../context.ts";
import { registryIdToAddress } from "../db/registry-id.ts";
import { countSelection } from "../registry/count.ts";
import { type ExtendedSelection, selectIds } from "../registry/select.ts";
import { findRun } from "../runs/views.ts";
import { getDoneCount } from "../scheduler/run-counters.ts";
import { SITE_DRAINED } from "../scheduler/verdict.ts";

/** A caveat kind, and the filter for the passing addresses to which it applies. */
type CaveatFilter = [CaveatKind, ExtendedSelection];

export const restrictToPassing = (selection: Selection) => ({
  ...selection,
  result: [selection.result ?? PASSING_RESULTS].flat().filter(isPassingResult),
});

const getReasonFilters = (passing: Selection, reason: CaveatKind): CaveatFilter[] =>
  reason === (passing.reason ?? reason) ? [[reason, { ...passing, reason }]] : [];

export function getCaveatFilters(passing: Selection): CaveatFilter[] {
  const latest = { source: "registry", prefix: passing.prefix, within: passing } as const;
  const isLatest = passing.source === "registry" && !passing.run_id;
  const otherRunFilters: CaveatFilter[] = [
    ["failed_elsewhere", { ...latest, result: ["fail", "inconclusive"] }],
    ["not_free", { ...latest, result: "skipped" }],
  ];
  return [
    ...(isLatest ? [] : otherRunFilters),
    ...(["failure_not_retested", "desk_checks_passed"] as const).flatMap((reason): CaveatFilter[] =>
      isLatest ? getReasonFilters(passing, reason) : [[reason, { ...latest, reason }]],
    ),
    // A partial result's reason is its advisory check's.
    ["desk_checks_passed", { ...latest, result: "partial", unverified: true }],
    ["queued_again", { ...latest, source: "queue", open: true }],
  ];
}

export const getControlAddresses = ({ writer }: Context) =>
  writer.read((state) => state.settings.current.control_addresses);

function getControlFilters(passing: Selection, controls: string[]): CaveatFilter[] {
  const [first, last] = parsePrefixRange(passing.prefix ?? "") ?? [0, Number.POSITIVE_INFINITY];
  return controls
    .filter((address) => first <= toNumber(address) && toNumber(address) <= last)
    .map((address) => ["control", { ...passing, prefix: address }]);
}

/** Each caveat lists at most `limit` addresses. With `safe`, they are marked as excluded from the export. */
export class CaveatCollector {
  readonly #byKind = new Map<CaveatKind, Caveat>();

  constructor(
    private readonly limit: number,
    private readonly safe: boolean,
  ) {}

  add(kind: CaveatKind, addedCount: number, ids: number[] = []): void {
    if (addedCount <= 0) return;
    const { count = 0, addresses = [] } = this.#byKind.get(kind) ?? {};
    addresses.push(...ids.slice(0, this.limit - addresses.length).map(registryIdToAddress));
    this.#byKind.set(kind, {
      kind,
      explanation: CAVEAT_MESSAGES[kind].en,
      count: count + addedCount,
      addresses,
      left_out: this.safe && addresses.length > 0,
    });
  }

  /** Adds the count-only caveats. `lateCount` addresses finished after the export had read past them. */
  async finish(context: Context, selection: Selection, lateCount = 0): Promise<Caveat[]> {
    if (selection.run_id) {
      const run = await findRun(context, selection.run_id);
      this.add("unfinished", run.total - getDoneCount(run) + lateCount);
      this.add("already_queued", run.already_queued);
    }
    for (const [kind, filter] of getReasonFilters(restrictToPassing(selection), SITE_DRAINED))
      this.add(kind, await countSelection(context.db, filter));
    return [...this.#byKind.values()];
  }
}

export async function findCaveats(context: Context, selection: Selection, limit: number): Promise<Caveat[]> {
  const { db } = context;
  const caveats = new CaveatCollector(limit, false);
  const passing = restrictToPassing(selection);
  if ((await countSelection(db, passing, 1)) > 0) {
    const controlFilters = getControlFilters(passing, await getControlAddresses(context));
    for (const [kind, filter] of [...getCaveatFilters(passing), ...controlFilters]) {
      const count = await countSelection(db, filter);
      if (count > 0) caveats.add(kind, count, (await selectIds(db, filter, { limit })).items);
    }
  }
  return caveats.finish(context, selection);
}
