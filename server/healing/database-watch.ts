/** Escalates a database outage. Runs on every server, because there is no leader while PostgreSQL is down. */

import { sleep } from "../../shared/clock.ts";
import type { Notifier } from "../notify/notifier.ts";
import type { HealingState } from "../state/healing-tables.ts";
import type { Tx } from "../state/transaction.ts";
import { createEscalationPayload, raiseEscalation } from "./escalations.ts";
import type { HealingContext } from "./host.ts";
import { addDecision } from "./record.ts";
import { getHealingMode, getLocalSwitches } from "./snapshot.ts";

const TICK_MS = 1000;
/** Counted in ticks, not elapsed time, so that a suspended process does not report a false outage. */
const THRESHOLD = { failures: 3, ticks: 15 };

interface Outage {
  since: number;
  announcedAt: number;
  policyVersion: number;
}

async function recordOutage(tx: Tx, { since, announcedAt: at, policyVersion }: Outage): Promise<void> {
  const reason = "database_down";
  // Another server may have seen the same outage.
  if (await (await tx.read()).escalation.count({ where: { reason, raised_at: { gte: since } } })) return;
  const detail = `The database was available again after ${Math.round((tx.now - since) / 1000)} s.`;
  addDecision(tx, { policy_version: policyVersion, mode: "enforce", kind: "escalate", reason, detail, at });
  raiseEscalation(tx, { reason, detail }, null, at);
}

export async function watchDatabase(
  context: HealingContext,
  notify: Notifier["notify"],
  signal: AbortSignal,
): Promise<void> {
  const { writer, clock, log } = context;
  let healing: HealingState | undefined;
  let lastCommitAt = clock.now();
  let missed = { failures: 0, ticks: 0 };
  let outage: Outage | null = null;
  let isProbing = false;

  writer.onCommit(({ state }) => {
    healing = state.healing.current;
    if (writer.isFailing) return;
    lastCommitAt = state.now;
    missed = { failures: 0, ticks: 0 };
  }, signal);

  async function probeDatabase(): Promise<void> {
    const pendingOutage = outage;
    isProbing = true;
    try {
      await writer.run(async (tx) => {
        if (pendingOutage) await recordOutage(tx, pendingOutage);
        // An empty transaction succeeds on a full disk, so force a write.
        if (writer.isFailing) tx.healing.update({});
      });
      if (outage === pendingOutage) outage = null;
    } catch {
      missed.failures++;
    }
    isProbing = false;
  }

  for (; !signal.aborted; await sleep(clock, TICK_MS, signal)) {
    const approved =
      healing && getHealingMode(healing, getLocalSwitches(context)) === "enforce" ? healing.approved : null;
    if (!approved && !outage) continue;
    missed.ticks++;
    if (approved && !outage && (missed.failures >= THRESHOLD.failures || missed.ticks >= THRESHOLD.ticks)) {
      const at = clock.now();
      outage = { announcedAt: at, policyVersion: approved.version, since: lastCommitAt };
      const owner = approved.policy.owner ?? null;
      const payload = createEscalationPayload({ reason: "database_down", detail: null }, owner, null);
      log.error({ payload }, "escalation_raised");
      notify({ type: "escalation_raised", at, run_id: null, payload: { id: null, ...payload } });
    }
    // No probe is needed while other transactions commit.
    if (!isProbing && (outage || missed.ticks > 1)) probeDatabase();
  }
}
