/** Runs the attach or release of one attempt: read the cloud, decide, persist the intent, write. */

import type { LimitFunction } from "p-limit";
import { getBackoffMs, sleep } from "../../shared/clock.ts";
import { getAllWorkingSlots } from "../fleet/working.ts";
import type {
  AddressProvider,
  AttachmentControl,
  PresentAddress,
  WriteResult,
} from "../providers/provider.ts";
import { ProviderError } from "../providers/provider.ts";
import { addSlotError, closeAttempt, endAttempt, markAttached, patchAttempt } from "../scheduler/attempts.ts";
import { failAttach, recordAcceptedWrite, recordCloudError } from "../scheduler/cloud-errors.ts";
import { getNextCloudStep, getRunningWrite } from "../scheduler/cloud-step.ts";
import { raiseNotice } from "../scheduler/notices.ts";
import * as orphans from "../scheduler/orphaned-attachments.ts";
import * as reachability from "../scheduler/reachability.ts";
import { raiseSuspectedOutage } from "../scheduler/suspected-outages.ts";
import type { Attempt } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";
import { assertSameProject, IDLE_TIMEOUT_MS, type Leader } from "./leader.ts";
import type { SlotMonitor } from "./slot-monitor.ts";
import type { WriteHistory } from "./write-history.ts";

const MAX_WRITE_DURATION_MS = 5 * 60_000;
const RUNNING_WRITE_POLL_MS = 2000;
/** The limit on consecutive 412 responses. Some are normal: every status report increments the revision. */
const MAX_STALE_WRITES = 5;
const MAX_RELEASE_FAILURES = 3;
const INITIAL_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 15_000;
const STALL_THRESHOLD_MS = 15_000;

export const needsCloudCall = (attempt: Attempt | undefined): attempt is Attempt =>
  attempt?.state === "attaching" || attempt?.state === "releasing";

type Write = "attach" | "detach";
/** The part of a step that makes no cloud call, and so runs after the permit is released. */
type Continuation = (() => Promise<unknown>) | null;

/** What the drivers of all attempts share. */
export interface DriverContext {
  leader: Leader;
  provider: AddressProvider;
  attachment: AttachmentControl;
  /** One permit covers a read and its write, so that no local queueing delays the write after the read. */
  withPermit: LimitFunction;
  slotMonitor: SlotMonitor;
  history: WriteHistory;
}

export class CloudDriver {
  private readonly leader: Leader;
  private readonly attachment: AttachmentControl;
  /** Set after a failed attach, and called once the next read shows that the attach did not take effect. */
  private endFailedAttach: ((tx: Tx, attempt: Attempt) => Attempt) | null = null;
  private staleWriteCount = 0;
  private releaseFailureCount = 0;
  /** The write that the current step has started, and the floating IP as it was read. */
  private currentWrite: { write: Write; observed: PresentAddress } | null = null;

  constructor(
    private readonly context: DriverContext,
    private readonly attemptId: number,
  ) {
    this.leader = context.leader;
    this.attachment = context.attachment;
  }

  async runAttempt(): Promise<void> {
    const { writer, signal } = this.leader;
    while (!signal.aborted) {
      const [attempt, now] = await writer.read(
        (state) => [state.attempts.get(this.attemptId), state.now] as const,
      );
      if (!needsCloudCall(attempt)) return;
      if (attempt.state === "releasing" && attempt.attach_requested_at === null)
        return this.runCommand(closeAttempt);
      const continuation = await this.context.withPermit(() => this.runStep(attempt, now));
      await continuation?.();
    }
  }

  /** Runs `command` on the latest version of the attempt, which an operator or a timer may have ended. */
  private runCommand<Value>(command: (tx: Tx, attempt: Attempt) => Value | Promise<Value>): Promise<Value> {
    return this.leader.run((tx) => command(tx, tx.attempts.require(this.attemptId)));
  }

  /** Errors are handled while the permit is held, so that other attempts do not call an unavailable cloud. */
  private async runStep(attempt: Attempt, now: number): Promise<Continuation> {
    const { writer, signal } = this.leader;
    const cloudDownAt = await writer.read((state) => state.system.current.cloud_down_at);
    this.currentWrite = null;
    try {
      await this.attachment.acquireWritePermit(signal);
      return await this.runTimedStep(attempt, now);
    } catch (error) {
      if (signal.aborted || !(error instanceof ProviderError)) throw error;
      return this.handleError(error, attempt, cloudDownAt);
    }
  }

  private async runTimedStep(attempt: Attempt, now: number): Promise<Continuation> {
    const { clock, signal } = this.leader;
    const startedAt = clock.monotonicNow();
    try {
      return await this.executeStep(attempt, now);
    } finally {
      if (clock.monotonicNow() - startedAt >= STALL_THRESHOLD_MS && !signal.aborted)
        await this.leader.run((tx) => tx.system.update({ cloud_stalled_at: tx.now }));
    }
  }

  private async executeStep(attempt: Attempt, now: number): Promise<Continuation> {
    const { provider, slotMonitor } = this.context;
    const portFault = attempt.state === "attaching" ? await slotMonitor.findFault(attempt) : null;
    // The address is read last, because a customer may attach it between this read and the write.
    const [addressState] = await provider.getAddressStates([attempt.address], { signal: this.leader.signal });
    if (!addressState) throw new Error(`getAddressStates returned no entry for ${attempt.address}`);
    if (addressState.state === "absent" || portFault) await assertSameProject(this.leader);
    const step = getNextCloudStep(attempt, addressState, now);
    switch (step.do) {
      case "attach":
        return this.attachAddress(step.observed, portFault);
      case "detach":
        return this.detachAddress(step.observed);
      case "wait":
        return () => sleep(this.leader.clock, RUNNING_WRITE_POLL_MS, this.leader.signal);
      case "leave_alone":
        await this.runCommand((tx, current) => orphans.closeAttemptWithoutDetach(tx, current, step.observed));
        break;
      case "record_attached":
        this.context.history.recordSuccess(attempt.address, attempt.slot_id);
        await this.runCommand(recordAttached);
        break;
      case "record_released":
        await this.runCommand((tx, current) => closeAttempt(tx, current));
        break;
      case "record_gone":
        await this.runCommand((tx, current) => closeAttempt(tx, current, "not_in_cloud"));
        break;
    }
    return null;
  }

  private async attachAddress(observed: PresentAddress, portFault: string | null): Promise<Continuation> {
    const { endFailedAttach } = this;
    const pending = await this.runCommand((tx, current) => {
      if (portFault) {
        orphans.setPortFault(tx, current.slot_id, portFault);
        closeAttempt(tx, endAttempt(tx, current, "interrupted", portFault));
      } else if (endFailedAttach) {
        closeAttempt(tx, endFailedAttach(tx, current));
      } else if (reachability.isNetworkUnreachable(tx, current, observed.networkId)) {
        reachability.closeUnreachableAttempt(tx, current, observed.networkId);
      } else if (current.state === "attaching") {
        return patchAttempt(tx, current, {
          unconfirmed_attaches: current.unconfirmed_attaches + 1,
          floating_ip_id: observed.resourceId,
          attach_requested_at: tx.now,
          running_write: null,
        });
      }
      return null;
    });
    if (!pending) return null;

    const result = await this.attachment.attachAddress(
      observed,
      pending,
      this.beginWrite("attach", observed),
    );
    this.context.history.recordSuccess(pending.address, pending.slot_id);
    return () => this.runCommand((tx, current) => recordAttached(tx, recordWrite(tx, current, result)));
  }

  private async detachAddress(observed: PresentAddress): Promise<Continuation> {
    const result = await this.attachment.detachAddress(observed, this.beginWrite("detach", observed));
    this.context.history.recordSuccess(observed.address);
    return () =>
      this.runCommand((tx, current) => {
        recordAcceptedWrite(tx);
        closeAttempt(tx, recordWrite(tx, current, result));
      });
  }

  private beginWrite(write: Write, observed: PresentAddress) {
    this.currentWrite = { write, observed };
    return { signal: this.leader.signal, beforeSend: this.leader.assertHeld };
  }

  private async handleError(error: ProviderError, attempt: Attempt, downAt: number): Promise<Continuation> {
    const { failure, message } = error;
    const { write, observed } = this.currentWrite ?? {};
    const { run_id, address, id } = attempt;
    const fields = { run_id, address, attempt_id: id, request_id: error.details.requestId };
    if (failure !== "stale") this.leader.log.warn(fields, `Cloud ${write ?? "read"} failed: ${message}`);

    const mayHaveTakenEffect = failure === "unavailable" || failure === "timeout";
    // A rejected read, a 401 or a 403 may mean that the credential has lost its permissions.
    const isCredentialError = [401, 403].includes(error.details.status ?? 0);
    const mayBeOutage = !write || mayHaveTakenEffect || isCredentialError;
    await this.runCommand((tx, current) => {
      if (write === "attach" && !mayHaveTakenEffect) resolveUnconfirmedAttach(tx, current);
      if (write && failure === "timeout")
        patchAttempt(tx, current, { running_write: { write, until: tx.now + MAX_WRITE_DURATION_MS } });
      if (mayBeOutage) raiseSuspectedOutage(tx, "cloud_down", message);
    });

    if (mayBeOutage) {
      if (await this.waitForOutageResult(downAt)) return null;
      if (failure !== "refused" || isCredentialError) return this.handleUnclassifiedError(error, attempt);
    }
    if (failure === "rate_limited" || (failure === "stale" && ++this.staleWriteCount < MAX_STALE_WRITES))
      return null;
    if (attempt.state === "releasing")
      return this.retryRelease(message, this.releaseFailureCount + 1 >= MAX_RELEASE_FAILURES);

    if (!observed) {
      await this.runCommand((tx, current) => endAttempt(tx, current, "attach_error", message));
    } else if (failure === "occupied") {
      await this.runCommand(blockSlot);
    } else if (failure === "network_unreachable") {
      await this.runCommand((tx, current) => {
        reachability.recordUnreachableNetwork(tx, current.validator_id, observed.networkId);
        reachability.closeUnreachableAttempt(tx, current, observed.networkId);
      });
    } else {
      // The next step reads the port again. If it has no fault, this is recorded as `attach_error`.
      this.context.slotMonitor.invalidate(attempt.binding);
      this.endFailedAttach = (tx, current) => {
        addSlotError(tx, current.slot_id);
        return endAttempt(tx, current, "attach_error", message);
      };
    }
    return null;
  }

  /** Waits until the suspected `cloud_down` outage is cleared. Returns true if its test failed meanwhile. */
  private async waitForOutageResult(previousDownAt: number): Promise<boolean> {
    const { writer, signal } = this.leader;
    const system = await writer.waitUntil(
      (state) => !state.suspectedOutages.get("cloud_down") && state.system.current,
      IDLE_TIMEOUT_MS,
      signal,
    );
    return system?.cloud_down_at !== previousDownAt;
  }

  /** Handles an error without a specific cause, after the cloud has passed its health check. */
  private async handleUnclassifiedError(error: ProviderError, attempt: Attempt): Promise<Continuation> {
    const { failure, message } = error;
    const isAttach = attempt.state === "attaching";
    const { address, slot_id } = attempt;
    const attribution = this.context.history.recordFailure(address, isAttach ? slot_id : undefined);
    const isOnHold = await this.runCommand((tx, current) => {
      // A failing release is already reported as a blocked slot, so it does not pause working slots.
      if (!current.release_error || getAllWorkingSlots(tx).length === 0)
        recordCloudError(tx, current, message);
      if (attribution.isIntermittent) raiseNotice(tx, "cloud_errors", "cloud", { address, error: message });
      if (isAttach && !this.currentWrite) failAttach(tx, current, message, attribution);
      return tx.suspectedOutages.get("cloud_errors")?.held === true;
    });
    if (!isAttach)
      return this.retryRelease(message, isOnHold || failure === "timeout" || !!attribution.cause);

    if (this.currentWrite)
      this.endFailedAttach = (tx, current) => failAttach(tx, current, message, attribution);
    return null;
  }

  private async retryRelease(message: string, blocksSlot: boolean): Promise<Continuation> {
    if (blocksSlot) {
      await this.runCommand((tx, current) => {
        const { registry_id, run_id, cycle_id, validator_id, release_error } = current;
        const subject = { registry_id, run_id, cycle_id };
        if (!release_error) tx.emitEvent("release_failing", subject, { validator_id, detail: message });
        patchAttempt(tx, current, { release_error: message });
      });
    }
    const { clock, random, signal } = this.leader;
    const delayMs = getBackoffMs(++this.releaseFailureCount, INITIAL_BACKOFF_MS, MAX_BACKOFF_MS, random);
    return () => sleep(clock, delayMs, signal);
  }
}

const resolveUnconfirmedAttach = (tx: Tx, attempt: Attempt) =>
  patchAttempt(tx, attempt, { unconfirmed_attaches: Math.max(attempt.unconfirmed_attaches - 1, 0) });

function recordAttached(tx: Tx, attempt: Attempt): void {
  recordAcceptedWrite(tx);
  markAttached(tx, resolveUnconfirmedAttach(tx, attempt));
}

/** Reconciliation identifies the attached address later. `retry_count` is not incremented. */
function blockSlot(tx: Tx, attempt: Attempt): void {
  const slot = tx.slots.get(attempt.slot_id);
  if (slot) orphans.setSlotOccupant(tx, slot, "a floating IP");
  endAttempt(tx, attempt, "interrupted", `Another floating IP is attached to ${attempt.fixed_ip}.`);
}

function recordWrite(tx: Tx, attempt: Attempt, { requestId, overlap }: WriteResult): Attempt {
  const { address, request_ids } = attempt;
  // The overlapping write may be ipvet's own attach that timed out.
  if (overlap && !getRunningWrite(attempt, tx.now))
    raiseNotice(tx, "overlapping_write", "cloud", { address, request_id: requestId, ...overlap });
  return patchAttempt(tx, attempt, { request_ids: [...request_ids, ...(requestId ? [requestId] : [])] });
}
