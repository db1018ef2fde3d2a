import { sleep } from "../../shared/clock.ts";
import { cancelInterruptedImports } from "../scheduler/cancel.ts";
import { updateCloudErrorHold } from "../scheduler/cloud-errors.ts";
import { expireConfirmationWaits } from "../scheduler/confirmation.ts";
import { expireLeases, markTimedOutAgents } from "../scheduler/leases.ts";
import { skipUnreachableAddresses } from "../scheduler/reachability.ts";
import { checkControlAvailability } from "../scheduler/suspected-outages.ts";
import type { LiveState } from "../state/live-state.ts";
import { shiftTimestamps } from "./clock-step.ts";
import { type LeaderTask, repeatUntilAborted } from "./leader.ts";

const TICK_INTERVAL_MS = 500;
/** A longer gap between two ticks means that this server or its database was unavailable. */
const MAX_TICK_GAP_MS = 2000;

const getUnshiftedTime = (state: LiveState): number => state.now - state.system.current.clock_shift_ms;

export const runTimers: LeaderTask = (leader) => {
  let tickedAt: number | undefined;
  return repeatUntilAborted(leader, async () => {
    const previousTickAt = tickedAt;
    // A failed tick always counts as a gap, regardless of when the next tick runs.
    tickedAt = Number.NEGATIVE_INFINITY;
    leader.writer.syncWithWallClock(shiftTimestamps);
    tickedAt = await leader.run((tx) => {
      if (previousTickAt !== undefined && getUnshiftedTime(tx) - previousTickAt > MAX_TICK_GAP_MS)
        tx.system.update({ up_since: tx.now });
      // A full disk rejects heartbeats but accepts an empty transaction, so force a write.
      if (leader.writer.isFailing) tx.system.update({});
      markTimedOutAgents(tx);
      expireLeases(tx);
      expireConfirmationWaits(tx);
      checkControlAvailability(tx);
      updateCloudErrorHold(tx);
      skipUnreachableAddresses(tx);
      cancelInterruptedImports(tx);
      for (const token of tx.tokens.getAll())
        if (token.expires_at && token.expires_at < tx.now) tx.tokens.delete(token);
      return getUnshiftedTime(tx);
    });
    await sleep(leader.clock, TICK_INTERVAL_MS, leader.signal);
  });
};
