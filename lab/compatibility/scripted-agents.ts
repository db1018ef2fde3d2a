/** Validators and a prober that speak protocol v1 and report scripted results without running any check. */
import type { RestClient } from "./rest-client.ts";

export interface Attempt {
  token: string;
  address: string;
  state: "self_check" | "checking";
  checks: { id: string; kind: string }[];
}

export interface Slot {
  validatorId: string;
  /** Sends the validator's token. */
  client: RestClient;
  fixedIp: string;
}

export interface Fleet {
  admin: RestClient;
  slots: Slot[];
  prober: RestClient;
}

/** What an attempt reports. By default the echo sees the address and every check passes. */
export interface ScriptedResult {
  seenAddress?: string;
  failedCheckId?: string;
}

type Claim = { attempt: Attempt | null };

const POLL_SECONDS = 0.5;

const getPassingResult = (_address: string): ScriptedResult => ({});

const buildReports = (checks: Attempt["checks"], failedCheckId?: string): object[] =>
  checks.map(({ id }) =>
    id === failedCheckId
      ? { id, status: "fail", reason: "tcp_timeout", duration_ms: 10_000, evidence: { error: "timed out" } }
      : { id, status: "pass", reason: "ok", duration_ms: 12.5, evidence: {} },
  );

export async function claimAttempt(slot: Slot, waitSeconds: number): Promise<Attempt | null> {
  const body = { slot: slot.fixedIp, wait_seconds: waitSeconds };
  return (await slot.client.callRoute<Claim>("POST /agent/v1/claim", body)).attempt;
}

/** Returns whether the attempt proceeds to its checks. */
export async function reportSelfCheck(slot: Slot, attempt: Attempt, seenAddress: string): Promise<boolean> {
  const body = { token: attempt.token, seen_address: seenAddress };
  return (await slot.client.callRoute<{ proceed: boolean }>("POST /agent/v1/self-check", body)).proceed;
}

export async function completeAttempt(slot: Slot, attempt: Attempt, result: ScriptedResult): Promise<void> {
  const { token, address, state } = attempt;
  if (state === "self_check" && !(await reportSelfCheck(slot, attempt, result.seenAddress ?? address)))
    return;
  await slot.client.callRoute("POST /agent/v1/inbound-wait", { token, wait_seconds: 30 });
  const outboundChecks = attempt.checks.filter(({ kind }) => !kind.startsWith("inbound"));
  const checks = buildReports(outboundChecks, result.failedCheckId);
  await slot.client.callRoute("POST /agent/v1/result", { token, seen_address: address, checks });
}

/** Reports on at most one attempt. */
export async function completeProbe(
  prober: RestClient,
  waitSeconds: number,
  getResult = getPassingResult,
): Promise<void> {
  const claim = { wait_seconds: waitSeconds };
  const { attempt } = await prober.callRoute<Claim>("POST /agent/v1/probe-claim", claim);
  if (!attempt) return;
  const checks = buildReports(attempt.checks, getResult(attempt.address).failedCheckId);
  await prober.callRoute("POST /agent/v1/probe-result", { token: attempt.token, checks });
}

/** Works on every slot and the prober until run `runId` has finished. Returns the attempts that were claimed. */
export async function completeRun(
  { admin, slots, prober }: Fleet,
  runId: number,
  getResult = getPassingResult,
): Promise<Attempt[]> {
  const attempts: Attempt[] = [];
  async function repeatUntilFinished(step: () => Promise<void>): Promise<void> {
    const route = `GET /admin/runs/${runId}`;
    while ((await admin.callRoute<{ finished_at: string | null }>(route)).finished_at === null) await step();
  }
  async function processSlot(slot: Slot): Promise<void> {
    const attempt = await claimAttempt(slot, POLL_SECONDS);
    if (!attempt) return;
    attempts.push(attempt);
    await completeAttempt(slot, attempt, getResult(attempt.address));
  }
  await Promise.all([
    repeatUntilFinished(() => completeProbe(prober, POLL_SECONDS, getResult)),
    ...slots.map((slot) => repeatUntilFinished(() => processSlot(slot))),
  ]);
  return attempts;
}
