/** A validator's side of one attempt. */
import { serveNonce } from "../shared/checks/inbound-tcp.ts";
import { runCheck } from "../shared/checks/index.ts";
import { sanitizeText } from "../shared/checks/kind.ts";
import { sleep } from "../shared/clock.ts";
import type { ClaimedAttempt } from "../shared/contracts/agent.ts";
import type { CheckReport } from "../shared/contracts/check-result.ts";
import { describeNetworkError } from "../shared/dial.ts";
import type { Network } from "../shared/network.ts";
import { getCheckLocation } from "../shared/profile.ts";
import type { Agent } from "./agent.ts";
import { pollEchoes } from "./self-check.ts";

/** Short, because an address change on another slot can make this long poll hang. */
const INBOUND_WAIT_SECONDS = 3;

export async function runAttempt(agent: Agent, attempt: ClaimedAttempt, signal: AbortSignal): Promise<void> {
  const { client, clock, network, log } = agent;
  const { token, address, fixed_ip: from, checks } = attempt;
  const pollOptions = { from, clock, network, signal, timeoutMs: 1000 * attempt.self_check_timeout_seconds };
  let urls = attempt.echo_urls;

  // Probers connect as soon as the server accepts the self-check, so the listeners start before it.
  const listeners = await startListeners(attempt, network);
  try {
    if (attempt.state === "self_check") {
      if (attempt.fip_settle_seconds > 0) await sleep(clock, 1000 * attempt.fip_settle_seconds, signal);
      const selfCheck = await pollEchoes({ urls, expectedAddress: address, ...pollOptions });
      const { address: seen, echo, detail } = selfCheck;
      const { proceed } = await client.call("self-check", { token, seen_address: seen, detail }, signal);
      if (seen !== address) log.warn({ address, slot: from, seen, detail }, "the self-check failed");
      if (!proceed) return;
      if (echo) urls = [echo, ...urls.filter((url) => url !== echo)];
    }

    const outbound = checks.filter((check) => getCheckLocation(check) === "validator");
    const [reports] = await Promise.all([
      Promise.all(outbound.map((check) => runCheck(check, { clock, network, from, address, signal }))),
      checks.some((check) => getCheckLocation(check) === "site") && waitForSites(agent, token, signal),
    ]);

    const { address: seen } = await pollEchoes({ urls, ...pollOptions });
    reports.push(...listeners.failures);
    await client.call("result", { token, seen_address: seen, checks: reports }, signal);
    log.info({ address, slot: from, seen, not_passed: listUnpassedChecks(reports) }, "checked");
  } finally {
    listeners.close();
  }
}

export const listUnpassedChecks = (reports: CheckReport[]): string[] =>
  reports.filter(({ status }) => status !== "pass").map(({ id, reason }) => `${id}: ${reason}`);

async function waitForSites(agent: Agent, token: string, signal: AbortSignal): Promise<void> {
  const input = { token, wait_seconds: INBOUND_WAIT_SECONDS };
  const haveAllReported = async () => (await agent.client.call("inbound-wait", input, signal)).done;
  while (!(await agent.throttlePoll(haveAllReported(), signal)));
}

/** Starts one listener for each port of the `inbound_tcp` checks. */
async function startListeners({ checks, fixed_ip: address, nonce }: ClaimedAttempt, network: Network) {
  const inbound = checks.filter((check) => check.kind === "inbound_tcp");
  const stopFunctions: (() => void)[] = [];
  const failures: CheckReport[] = [];
  for (const port of new Set(inbound.map((check) => check.port))) {
    try {
      stopFunctions.push(await serveNonce(network, { address, port }, nonce));
    } catch (error) {
      const evidence = { error: sanitizeText(describeNetworkError(error)) };
      for (const { id } of inbound.filter((check) => check.port === port))
        failures.push({ id, status: "unknown", reason: "listen_failed", evidence });
    }
  }
  const close = () => {
    for (const stop of stopFunctions) stop();
  };
  return { failures, close };
}
