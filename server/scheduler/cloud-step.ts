/** Selects the next safe action for an attempt from the state of its address, as just read from the cloud. */
import { isOnSlot, type ObservedAddress, type PresentAddress } from "../providers/provider.ts";
import type { Attempt } from "../state/rows.ts";

export type CloudStep =
  | { do: "attach" | "detach" | "leave_alone"; observed: PresentAddress }
  | { do: "record_attached" | "record_released" | "record_gone" | "wait" };

/** The write that timed out, while it may still be running. */
export const getRunningWrite = ({ running_write }: Attempt, now: number): "attach" | "detach" | null =>
  running_write && running_write.until > now ? running_write.write : null;

export function getNextCloudStep(attempt: Attempt, observed: ObservedAddress, now: number): CloudStep {
  const { state, attach_requested_at, attached_at } = attempt;
  if (observed.state === "absent") return { do: "record_gone" };
  const runningWrite = getRunningWrite(attempt, now);
  const isAttachPending = runningWrite === "attach" && attached_at === null;

  // An address that is attached to the slot without a request from ipvet belongs to another user.
  if (attach_requested_at !== null && isOnSlot(observed, attempt)) {
    if (state === "attaching" || isAttachPending) return { do: "record_attached" };
    return runningWrite === "detach" ? { do: "wait" } : { do: "detach", observed };
  }
  if (isAttachPending) return { do: "wait" };
  if (observed.state !== "free") return { do: "leave_alone", observed };
  return state === "attaching" ? { do: "attach", observed } : { do: "record_released" };
}
