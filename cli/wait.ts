/** Polls until work has finished, across server restarts. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../client/index.ts";
import { getAddressBlock } from "../shared/address.ts";
import { EXIT } from "../shared/command-line.ts";
import type { QueueItem } from "../shared/contracts/addresses.ts";
import { RESULTS } from "../shared/contracts/common.ts";
import type { RunView } from "../shared/contracts/runs.ts";
import { AppError } from "../shared/errors.ts";
import { fetchAllPages, toCliError } from "./api.ts";
import { type Progress, startProgress } from "./progress.ts";
import * as views from "./views.ts";

const FIRST_POLL_MS = 100;
const POLL_MS = 1000;
const CALL_TIMEOUT_MS = 20_000;
const MAX_OUTAGE_MINUTES = 15;

type CallOptions = { signal: AbortSignal };

class Poller {
  private intervalMs = FIRST_POLL_MS;
  private blocker = "";

  constructor(
    private readonly api: Client,
    private readonly progress: Progress,
  ) {}

  async request<Value>(call: (options: CallOptions) => Promise<Value>): Promise<Value> {
    const deadline = performance.now() + MAX_OUTAGE_MINUTES * 60_000;
    for (let retryCount = 0; ; retryCount++) {
      try {
        const value = await call({ signal: AbortSignal.timeout(CALL_TIMEOUT_MS) });
        if (retryCount > 0) this.progress.printNote("The server is available again.");
        return value;
      } catch (error) {
        const { code, message } = toCliError(error);
        if (code !== "unavailable" && code !== "rate_limited") throw error;
        if (performance.now() > deadline) throw new AppError(code, `${message} The work is not lost.`);
        if (retryCount === 0)
          this.progress.printNote(`The server is unavailable. Retrying for ${MAX_OUTAGE_MINUTES} minutes.`);
        await sleep(POLL_MS);
      }
    }
  }

  /** Prints the blocking condition when it changes, then sleeps for the poll interval. */
  async waitForNextPoll(run?: RunView): Promise<void> {
    const { hold, doubts, validators } = await this.request((options) =>
      this.api.status.get.query(undefined, options),
    );
    const blocker =
      views.describeHold({ hold, doubts }) ||
      (run?.state === "paused" && `Run ${run.id} is paused. To continue: ipvet runs resume ${run.id}`) ||
      (run && views.describeOfflineSites(run)) ||
      (validators.working === 0 &&
        this.intervalMs === POLL_MS &&
        "No validator is working, so only server-side checks run. `ipvet doctor` shows the cause.") ||
      "";
    // A hold's detail changes with each test of it.
    const blockerKey = hold ? `${hold.reason} ${hold.since}` : blocker;
    if (blockerKey !== this.blocker) this.progress.printNote(blocker || "Work has resumed.");
    this.blocker = blockerKey;
    await sleep(this.intervalMs);
    this.intervalMs = Math.min(this.intervalMs * 2, POLL_MS);
  }
}

async function withPoller<Value>(api: Client, run: (poller: Poller, progress: Progress) => Promise<Value>) {
  const progress = await startProgress();
  return run(new Poller(api, progress), progress).finally(progress.stop);
}

export const waitForRun = (api: Client, id: number): Promise<RunView> =>
  withPoller(api, async (poller, progress) => {
    for (;;) {
      const run = await poller.request((options) => api.runs.get.query({ id }, options));
      // A cancelled run is a failure for `--wait`.
      if (run.finished_at !== null && run.state === "cancelled") process.exitCode = EXIT.operationFailed;
      if (run.finished_at !== null) return run;
      progress.update(run.done, run.total, views.describeProgress(run));
      await poller.waitForNextPoll(run);
    }
  });

/** Waits for `addresses` in any run, except those that have a result in the run `except`. */
export const waitForAddresses = (
  api: Client,
  addresses: Iterable<string>,
  { except, onResult }: { except?: number; onResult?(item: QueueItem): void } = {},
): Promise<views.Counts> =>
  withPoller(api, async (poller, progress) => {
    const pending = new Set(addresses);
    if (except) {
      const finished = await fetchAllPages((paging) =>
        poller.request((options) => api.registry.list.query({ run_id: except, ...paging }, options)),
      );
      for (const { address } of finished) pending.delete(address);
    }
    const total = pending.size;
    const counts = Object.fromEntries(RESULTS.map((result) => [result, 0])) as views.Counts;

    // Polls one /24 at a time in list order, which approximates the processing order.
    for (const prefix of new Set([...pending].map(getAddressBlock))) {
      for (;;) {
        const { items } = await poller.request((options) =>
          api.ips.list.query({ prefix, limit: 256 }, options),
        );
        for (const item of items) {
          if (!item.result || !pending.delete(item.address)) continue;
          counts[item.result]++;
          onResult?.(item);
        }
        progress.update(total - pending.size, total, views.describeCounts(counts));
        const unfinished = items.find(({ address }) => pending.has(address));
        if (!unfinished) break;
        const run = await poller.request((options) => api.runs.get.query({ id: unfinished.run_id }, options));
        await poller.waitForNextPoll(run);
      }
    }
    // The remaining addresses were deleted from the queue before they had a result.
    counts.skipped += pending.size;
    return counts;
  });
