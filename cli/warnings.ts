/** Warnings for exports and rechecks. */
import { isDeepStrictEqual } from "node:util";
import type { Client } from "../client/index.ts";
import { type AddressList, iterateAddresses } from "../shared/address-lists/address-list.ts";
import type { Caveat, Clearance, Filter, RegistryItem } from "../shared/contracts/addresses.ts";
import { describeCaveat } from "../shared/reasons.ts";
import { fetchAllPages, ignoreNotFound } from "./api.ts";
import { formatAddressCount, formatNumber } from "./format.ts";
import { printMessage } from "./output.ts";
import { mapWithProgress } from "./progress.ts";

const MAX_EXAMPLES = 5;

export async function fetchRegistryEntries(api: Client, filters: Filter[]): Promise<RegistryItem[]> {
  const pages = await mapWithProgress(filters, (filter) =>
    fetchAllPages((paging) => api.registry.list.query({ ...filter, ...paging })),
  );
  return pages.flat();
}

const printCaveat = (caveat: Caveat) =>
  printMessage(`${caveat.left_out ? "Left out." : "warning:"} ${describeCaveat(caveat, formatNumber)}`);

export async function warnOfCaveats(api: Client, filter: Filter): Promise<void> {
  const { caveats } = await api.registry.caveats.query({ ...filter, limit: MAX_EXAMPLES });
  caveats.forEach(printCaveat);
  if (caveats.some(({ addresses }) => addresses.length > 0)) printMessage("--safe omits those addresses.");
}

export function printClearance({ cleared, caveats }: Clearance): void {
  caveats.forEach(printCaveat);
  printMessage(`${formatAddressCount(cleared)} can be given out.`);
}

/** Warns about the addresses of `list` that are not in `entries`. */
export function warnOfUnmatched(list: AddressList, entries: RegistryItem[], explanation: string): void {
  const matched = new Set(entries.map(({ address }) => address));
  const unmatched = [...iterateAddresses(list)].filter((address) => !matched.has(address));
  const caveat = { explanation, count: unmatched.length, addresses: unmatched.slice(0, MAX_EXAMPLES) };
  if (unmatched.length > 0) printMessage(`warning: ${describeCaveat(caveat, formatNumber)}`);
}

export async function warnOfChangedProfile(api: Client, id: number): Promise<void> {
  const copy = await api.runs.profile.query({ id });
  const stored = await api.profiles.get.query({ name: copy.name }).catch(ignoreNotFound);
  if (!stored || isDeepStrictEqual(stored.checks, copy.checks)) return;
  printMessage(
    `warning: The profile ${copy.name} has changed, and run ${id} uses its own copy. To test by the new one: ipvet export ${id} --all --format addresses | ipvet submit - --profile ${copy.name}`,
  );
}
