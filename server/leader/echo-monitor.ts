import { toErrorMessage } from "../../shared/errors.ts";
import * as outages from "../scheduler/suspected-outages.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Tx } from "../state/transaction.ts";
import { IDLE_TIMEOUT_MS, type LeaderTask, repeatUntilAborted } from "./leader.ts";

export type EchoQuery = (url: string, signal: AbortSignal) => Promise<unknown>;

function recordTestResult(tx: Tx, errorMessage: string | null): void {
  if (errorMessage === null || outages.getResponsiveEchoes(tx).length === 0) {
    outages.clearSuspectedOutage(tx, "echo_down");
    return;
  }
  outages.raiseSuspectedOutage(tx, "echo_down", errorMessage);
  outages.failOutageTest(tx, "echo_down", errorMessage);
}

/** Tests the echoes on a suspected outage, at start-up, for each new run and when `echo_urls` changes. */
export const createEchoMonitorTask =
  (queryEcho: EchoQuery): LeaderTask =>
  (leader) => {
    const { writer, signal } = leader;
    let testedKey = "";
    const getDueTest = (state: LiveState) => {
      const urls = state.settings.current.echo_urls;
      const key = `${state.system.current.next_run} ${urls}`;
      const outage = state.suspectedOutages.get("echo_down");
      return (key !== testedKey || (outage && outage.due_at <= state.now)) && { urls, key };
    };

    const testEcho = async (url: string) => {
      await queryEcho(url, signal);
      if (await writer.read((state) => outages.getResponsiveEchoes(state).includes(url))) return;
      await leader.run((tx) => {
        const responsiveUrls = outages.getResponsiveEchoes(tx);
        if (!responsiveUrls.includes(url)) tx.system.update({ responsive_echoes: [...responsiveUrls, url] });
      });
    };

    return repeatUntilAborted(leader, async () => {
      const dueTest = await writer.waitUntil(getDueTest, IDLE_TIMEOUT_MS, signal);
      if (!dueTest) return;
      const errorMessage = await Promise.any(dueTest.urls.map(testEcho)).then(
        () => null,
        ({ errors }: AggregateError) => errors.map(toErrorMessage).join("; "),
      );
      if (signal.aborted) return;
      // Skip the transaction if there is nothing to record, so that it does not delay a run's first attach.
      if (errorMessage !== null || (await writer.read((state) => state.suspectedOutages.get("echo_down"))))
        await leader.run((tx) => recordTestResult(tx, errorMessage));
      testedKey = dueTest.key;
    });
  };
