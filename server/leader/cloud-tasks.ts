import pLimit from "p-limit";
import { sleep } from "../../shared/clock.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import { getSlotAttempt } from "../fleet/working.ts";
import { type AddressProvider, type AttachmentControl, isOnSlot } from "../providers/provider.ts";
import { reconcileSlot } from "../scheduler/orphaned-attachments.ts";
import * as outages from "../scheduler/suspected-outages.ts";
import type { LiveState } from "../state/live-state.ts";
import { CloudDriver, type DriverContext, needsCloudCall } from "./cloud-driver.ts";
import {
  assertSameProject,
  IDLE_TIMEOUT_MS,
  type Leader,
  type LeaderTask,
  repeatUntilAborted,
  superviseJobs,
} from "./leader.ts";
import { SlotMonitor } from "./slot-monitor.ts";
import { WriteHistory } from "./write-history.ts";

const RECONCILE_INTERVAL_MS = 60_000;
const BLOCKED_RECONCILE_INTERVAL_MS = 2000;

export const runCloudTasks: LeaderTask = async (leader) => {
  const { provider } = leader;
  if (!provider?.attachment) return;
  const { attachment } = provider;
  const slotMonitor = new SlotMonitor(leader, provider);
  await Promise.all([
    runAttempts({ leader, provider, attachment, slotMonitor }),
    runHealthChecks(leader, provider),
    reconcileSlots(leader, attachment),
    slotMonitor.watchBlockedSlots(),
  ]);
};

function runAttempts(dependencies: Omit<DriverContext, "withPermit" | "history">): Promise<void> {
  const { leader, attachment } = dependencies;
  const history = new WriteHistory();
  const withPermit = pLimit(1);
  let concurrency = 0;
  const selectAttemptIds = (state: LiveState) => {
    if (concurrency !== state.settings.current.cloud_max_concurrency) {
      concurrency = state.settings.current.cloud_max_concurrency;
      withPermit.concurrency = concurrency;
      attachment.setConcurrency(concurrency);
    }
    if (state.runs.size + state.attempts.size === 0) history.clearAddresses();
    return state.attempts.getAll().flatMap((attempt) => (needsCloudCall(attempt) ? [attempt.id] : []));
  };
  const context = { ...dependencies, withPermit, history };
  return superviseJobs(leader, selectAttemptIds, (id) => new CloudDriver(context, id).runAttempt());
}

/** Tests a suspected `cloud_down` outage with a read-only request. */
function runHealthChecks(leader: Leader, provider: AddressProvider): Promise<void> {
  const { writer, signal } = leader;
  const isDue = (state: LiveState) =>
    (state.suspectedOutages.get("cloud_down")?.due_at ?? Number.POSITIVE_INFINITY) <= state.now;
  return repeatUntilAborted(leader, async () => {
    if (!(await writer.waitUntil(isDue, IDLE_TIMEOUT_MS, signal))) return;
    const healthCheck = provider.checkHealth({ signal, bypassesQueue: true });
    const errorMessage = await healthCheck
      .then(() => assertSameProject(leader))
      .then(() => null, toErrorMessage);
    if (signal.aborted) return;
    await leader.run((tx) =>
      errorMessage === null
        ? outages.clearSuspectedOutage(tx, "cloud_down")
        : outages.failOutageTest(tx, "cloud_down", errorMessage),
    );
  });
}

/** Releases orphaned attachments, and blocks slots while another user's address is attached to them. */
function reconcileSlots(leader: Leader, attachment: AttachmentControl): Promise<void> {
  const { writer, clock, signal } = leader;
  return repeatUntilAborted(leader, async () => {
    const slots = await writer.read((state) =>
      state.slots.getAll().map((slot) => ({
        ...slot,
        firstAttemptId: getSlotAttempt(state, slot)?.id ?? state.system.current.next_attempt,
      })),
    );
    const bindings = [...new Set(slots.map(({ binding }) => binding))];
    const listAttachments = async () => {
      const attachments = await attachment.listAttachments(bindings, { signal });
      await assertSameProject(leader);
      return attachments;
    };
    const listing = bindings.length ? await listAttachments().catch(toErrorMessage) : [];
    if (signal.aborted) return;

    await leader.run(async (tx) => {
      if (typeof listing === "string") return void outages.raiseSuspectedOutage(tx, "cloud_down", listing);
      // A slot that was blocked after the listing request started must not be unblocked by its result.
      for (const { id, occupied_by, firstAttemptId } of slots) {
        const slot = tx.slots.get(id);
        const observed = slot && listing.find((candidate) => isOnSlot(candidate, slot));
        if (slot && slot.occupied_by === occupied_by) await reconcileSlot(tx, slot, observed, firstAttemptId);
      }
    });

    await sleep(clock, BLOCKED_RECONCILE_INTERVAL_MS, signal);
    const isUrgent = (state: LiveState) =>
      state.slots.size !== slots.length || state.slots.getAll().some(({ occupied_by }) => occupied_by);
    await writer.waitUntil(isUrgent, RECONCILE_INTERVAL_MS, signal);
  });
}
