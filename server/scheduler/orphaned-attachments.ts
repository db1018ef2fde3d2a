/** Floating IPs attached to a slot without an open attempt: a delayed attach by ipvet, or another user's. */

import { toRegistryId } from "../db/registry-id.ts";
import { getSlotAttempt } from "../fleet/working.ts";
import { isOnSlot, type PresentAddress } from "../providers/provider.ts";
import type { Attempt, Slot } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { closeAttempt, openAttempt } from "./attempts.ts";
import { isAddressFree } from "./controls.ts";

/** No request runs longer, so an older attempt is not evidence that ipvet made the attachment. */
const MAX_ATTACH_DELAY_MS = 24 * 3_600_000;

const buildUnconfirmedAttachFilter = (tx: Tx, slot: Slot, address: string) => ({
  registry_id: toRegistryId(address),
  slot_id: slot.id,
  unconfirmed_attaches: { gt: 0 },
  closed_at: { gt: tx.now - MAX_ATTACH_DELAY_MS },
});

const isOrphanedAttachment = async (tx: Tx, slot: Slot, address: string) =>
  (await (await tx.read()).attempt.count({ where: buildUnconfirmedAttachFilter(tx, slot, address) })) > 0;

/** If the slot or the address is busy, the next reconciliation retries. */
async function releaseOrphan(tx: Tx, slot: Slot, { resourceId, address }: PresentAddress): Promise<void> {
  if (getSlotAttempt(tx, slot) || !isAddressFree(tx, address)) return;
  const where = buildUnconfirmedAttachFilter(tx, slot, address);
  await (await tx.write()).attempt.updateMany({ where, data: { unconfirmed_attaches: 0 } });
  const releasingFields = {
    state: "releasing",
    outcome: "interrupted",
    attach_requested_at: tx.now,
    ended_at: tx.now,
  } as const;
  openAttempt(tx, slot, { ...releasingFields, purpose: "stray", address, floating_ip_id: resourceId });
  tx.emitEvent("stray_found", { registry_id: toRegistryId(address) }, { validator_id: slot.validator_id });
  setSlotOccupant(tx, slot, null);
}

export function setSlotOccupant(tx: Tx, slot: Slot, occupant: string | null): void {
  if (slot.occupied_by === occupant) return;
  tx.slots.update(slot, { occupied_by: occupant });
  if (slot.occupied_by && occupant) return;
  const { validator_id, fixed_ip } = slot;
  const eventType = occupant ? "slot_blocked" : "slot_unblocked";
  tx.emitEvent(eventType, {}, { validator_id, fixed_ip, occupied_by: occupant });
}

export function setPortFault(tx: Tx, slotId: string, portFault: string | null): void {
  const slot = tx.slots.get(slotId);
  if (!slot || slot.port_fault === portFault) return;
  tx.slots.update(slot, { port_fault: portFault });
  const { validator_id, fixed_ip } = slot;
  const eventType = portFault ? "slot_blocked" : "slot_unblocked";
  tx.emitEvent(eventType, {}, { validator_id, fixed_ip, detail: portFault });
}

/** Closes an attempt whose address has an attachment that this attempt did not make. */
export async function closeAttemptWithoutDetach(
  tx: Tx,
  attempt: Attempt,
  observed: PresentAddress,
): Promise<void> {
  const slot = tx.slots.getAll().find((candidate) => isOnSlot(observed, candidate));
  if (slot && (await isOrphanedAttachment(tx, slot, attempt.address))) {
    closeAttempt(tx, attempt);
    await releaseOrphan(tx, slot, observed);
    return;
  }
  closeAttempt(tx, attempt, "in_use");
  if (slot) setSlotOccupant(tx, slot, attempt.address);
}

/** Updates the slot from a listing. `firstAttemptId` is the oldest attempt that the listing may include. */
export async function reconcileSlot(
  tx: Tx,
  slot: Slot,
  observed: PresentAddress | undefined,
  firstAttemptId: number,
): Promise<void> {
  if (!observed) return setSlotOccupant(tx, slot, null);
  if (getSlotAttempt(tx, slot)?.address === observed.address) return;

  const registry_id = toRegistryId(observed.address);
  const where = { registry_id, slot_id: slot.id, id: { gte: firstAttemptId } };
  const wasReleased = (await (await tx.read()).attempt.count({ where })) > 0;
  if (wasReleased) return;
  if (await isOrphanedAttachment(tx, slot, observed.address)) await releaseOrphan(tx, slot, observed);
  else setSlotOccupant(tx, slot, observed.address);
}
