import { registryIdToAddress } from "../db/registry-id.ts";
import { getSlotAttempt } from "../fleet/working.ts";
import type { Attempt, Slot, Validator } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { openAttempt, openTestAttempt } from "./attempts.ts";
import { getOffer } from "./offer.ts";
import { startRound } from "./self-check.ts";
import { raiseSuspectedOutage } from "./suspected-outages.ts";

/** Returns the slot's open attempt, or opens one if there is an offer for the slot. */
export function claimForSlot(tx: Tx, validator: Validator, slot: Slot): Attempt | null {
  const existingAttempt = getSlotAttempt(tx, slot);
  if (existingAttempt) return existingAttempt;

  const offer = getOffer(tx, validator, slot);
  if (!offer) return null;
  if (offer.kind === "address")
    return openTestAttempt(tx, slot, offer.startsNewRound ? startRound(tx, offer.row) : offer.row);
  if (offer.kind === "suspected_outage") {
    const address = registryIdToAddress(offer.row.registry_id);
    const detail = `${address} has one attempt left, and no address has passed since.`;
    const outage = raiseSuspectedOutage(tx, "control_failed", detail);
    const excluded_validators = offer.row.unreachable_validators ?? [];
    tx.suspectedOutages.update(outage, { tried: { ...outage.tried, excluded_validators } });
    return claimForSlot(tx, validator, slot);
  }

  const { purpose, address, runId } = offer;
  const outage = tx.suspectedOutages.get("control_failed");
  if (purpose === "doubt" && outage) {
    // Each test uses the next validator and control address, and starts over when all have been used.
    const markUsed = (used: string[], value: string) => (used.includes(value) ? [value] : [...used, value]);
    const validators = markUsed(outage.tried.validators, validator.id);
    const addresses = markUsed(outage.tried.addresses, address);
    tx.suspectedOutages.update(outage, { tried: { ...outage.tried, validators, addresses } });
  }
  return openAttempt(tx, slot, { purpose, address, run_id: runId });
}
