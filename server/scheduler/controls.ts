/** Control addresses are known to pass, so they distinguish an address's fault from a shared fault. */
import { getAddressBlock } from "../../shared/address.ts";
import { toRegistryId } from "../db/registry-id.ts";
import { isOnline } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Run } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

/** Enough for each validator of a large fleet to run a control attempt at the same time. */
const MAX_CONTROLS = 24;
const UNUSABLE_TTL_MS = 10 * 60_000;

/** Configured addresses, then those passed in `runs`, usable on `validatorId` or any online validator. */
export function listControlAddresses(state: LiveState, runs: readonly Run[], validatorId?: string): string[] {
  const unusableSince = state.system.current.unusable_controls;
  const isUsable = (key: string): boolean =>
    state.now - (unusableSince[key] ?? Number.NEGATIVE_INFINITY) > UNUSABLE_TTL_MS;
  const onlineValidators = state.validators.getAll().filter((row) => isOnline(row) && !row.drained);
  const validatorIds = validatorId ? [validatorId] : onlineValidators.map(({ id }) => id);
  const isReachable = (address: string): boolean =>
    validatorIds.length === 0 || validatorIds.some((id) => isUsable(`${address} ${id}`));
  return [...state.settings.current.control_addresses, ...runs.flatMap((run) => run.controls)].filter(
    (address) => isUsable(address) && isReachable(address),
  );
}

/** Excludes addresses that await confirmation, because an address must not confirm its own failure. */
export const getConfirmationAddresses = (
  state: LiveState,
  runs: readonly Run[],
  validatorId: string,
): string[] =>
  listControlAddresses(state, runs, validatorId).filter(
    (address) => state.queue.get(toRegistryId(address))?.waits_for !== "witness",
  );

export const isAddressFree = (state: LiveState, address: string): boolean =>
  state.attempts.findBy("address", toRegistryId(address)).length === 0;

export const getReleaseError = (state: LiveState, address: string): string | null =>
  state.attempts.findBy("address", toRegistryId(address))[0]?.release_error ?? null;

/** Evicts from the same /24 first, so that one failing range cannot invalidate all control addresses. */
export function addControlAddress(controls: readonly string[], address: string): string[] {
  const block = getAddressBlock(address);
  const evicted = controls.findLast((control) => getAddressBlock(control) === block) ?? controls.at(-1);
  return [address, ...controls.filter((control) => controls.length < MAX_CONTROLS || control !== evicted)];
}

/** Marks `address` as unusable on `validatorIds`, or on all validators if that is omitted. */
export function markControlUnusable(tx: Tx, address: string, validatorIds?: string[]): void {
  const keys = validatorIds?.map((id) => `${address} ${id}`) ?? [address];
  const unexpiredEntries = Object.entries(tx.system.current.unusable_controls).filter(
    ([, markedAt]) => tx.now - markedAt <= UNUSABLE_TTL_MS,
  );
  tx.system.update({
    unusable_controls: Object.fromEntries([...unexpiredEntries, ...keys.map((key) => [key, tx.now])]),
  });
}
