/**
 * Selects the addresses of a safe export. Results can arrive concurrently, so a single pass assigns each
 * passing address to the export or to a caveat, and one query checks both the result and all caveat filters.
 */
import type { Caveat, Selection } from "../../shared/contracts/addresses.ts";
import type { CaveatKind } from "../../shared/contracts/states.ts";
import type { Context } from "../context.ts";
import { numberToRegistryId, toRegistryId } from "../db/registry-id.ts";
import { countSelection } from "../registry/count.ts";
import { type ExtendedSelection, selectChunks, selectIds } from "../registry/select.ts";
import { listFreeAddresses } from "../runs/free-addresses.ts";
import { CaveatCollector, getCaveatFilters, getControlAddresses, restrictToPassing } from "./caveats.ts";

/** Queries the cloud, because addresses are assigned to customers outside ipvet. */
async function fetchFreeIds(context: Context): Promise<Set<number> | null> {
  if (!context.provider) return null;
  const { numbers } = await listFreeAddresses(context);
  return new Set(Array.from(numbers, numberToRegistryId));
}

export async function selectSafeAddresses(
  context: Context,
  selection: Selection,
  limit: number,
): Promise<{ cleared: number[][]; caveats: Caveat[] }> {
  const { db } = context;
  const passing = restrictToPassing(selection);
  const caveatFilters = getCaveatFilters(passing);
  const controlIds = new Set((await getControlAddresses(context)).map(toRegistryId));
  const hasPassing = (await countSelection(db, passing, 1)) > 0;
  const freeIds = hasPassing ? await fetchFreeIds(context) : new Set<number>();
  const caveats = new CaveatCollector(limit, true);
  const cleared: number[][] = [];
  let visitedCount = 0;

  for await (const chunk of selectChunks(db, passing)) {
    visitedCount += chunk.length;
    let remainingIds = chunk;
    const extractIds = (predicate: (id: number) => boolean) => {
      const extractedIds = remainingIds.filter(predicate);
      remainingIds = remainingIds.filter((id) => !predicate(id));
      return extractedIds;
    };
    const extractMatchingIds = async (filter: ExtendedSelection) => {
      if (remainingIds.length === 0) return [];
      const page = await selectIds(db, { ...filter, ids: remainingIds }, { limit: remainingIds.length });
      const matchingIds = new Set(page.items);
      return extractIds((id) => matchingIds.has(id));
    };
    const excludeIds = (kind: CaveatKind, ids: number[]) => caveats.add(kind, ids.length, ids);

    const controls = extractIds((id) => controlIds.has(id));
    excludeIds("control", controls);
    const assignedIds = freeIds ? extractIds((id) => !freeIds.has(id)) : [];
    excludeIds("not_free_now", assignedIds);
    const without = caveatFilters.map(([, filter]) => filter);
    const safeIds = await extractMatchingIds({ ...passing, without });
    if (safeIds.length > 0) cleared.push(safeIds);
    for (const [kind, filter] of caveatFilters) excludeIds(kind, await extractMatchingIds(filter));
    // The remaining ids changed after the chunk was read, which only a new cycle can cause.
    excludeIds("queued_again", remainingIds);
  }
  const lateCount = passing.run_id ? (await countSelection(db, passing)) - visitedCount : 0;
  return { cleared, caveats: await caveats.finish(context, selection, lateCount) };
}
