import type { WaitReason } from "../../shared/contracts/states.ts";
import { getAllWorkingSlots } from "../fleet/working.ts";
import type { LiveState } from "../state/live-state.ts";
import type { QueueRow } from "../state/rows.ts";
import { getExcludedValidators } from "./exclusions.ts";
import { isLastRetry } from "./offer.ts";
import { getCurrentHold } from "./suspected-outages.ts";

/** Why the address has no attempt in progress; null if it has one or is done. */
export function getWaitReason(
  state: LiveState,
  row: QueueRow,
  slots = getAllWorkingSlots(state),
): WaitReason | null {
  if (row.state !== "queued" && !row.waits_for) return null;
  if (state.runs.get(row.run_id)?.state === "paused") return "run_paused";
  if (row.waits_for) return row.waits_for;
  if (row.queue_partition === null) return "desk_checks";
  if (state.suspectedOutages.size > 0) return getCurrentHold(state) ? "hold" : "doubt";
  if (state.attempts.findBy("address", row.registry_id).length > 0) return "control_in_progress";
  if (slots.length === 0) return "no_validator";
  if (row.unreachable_validators) return "reaching_validator";
  if (getExcludedValidators(row).length > 0) return "other_validator";
  if (row.failed_check_attempt) return "second_try";
  const needsCleanSlot = isLastRetry(state, row) && state.slots.getAll().some(({ errors }) => errors > 0);
  return needsCleanSlot ? "clean_slot" : "turn";
}
