import { runCheck } from "../shared/checks/index.ts";
import { sleep } from "../shared/clock.ts";
import type { ClaimedProbe } from "../shared/contracts/agent.ts";
import { getCheckLocation } from "../shared/profile.ts";
import { Agent } from "./agent.ts";
import { listUnpassedChecks } from "./attempt.ts";
import { startEcho } from "./echo.ts";
import type { AgentOptions } from "./options.ts";

const WAIT_SECONDS = 15;
const MAX_PROBES = 500;
const AT_CAPACITY_DELAY_MS = 50;

export interface ProberOptions extends AgentOptions {
  /** Also serves an echo on this port. */
  echoPort?: number;
  echoHost?: string;
}

/** Resolves after `signal` aborts. Rejects with an `AppError` if `server` or `token` is invalid, or `echoPort` is unavailable. */
export async function runProber(options: ProberOptions): Promise<void> {
  const agent = new Agent("prober", options);
  const { echoPort: port, echoHost: host } = options;
  const echo = port === undefined ? null : await startEcho({ port, host });
  if (echo) agent.log.info({ port: echo.port }, "serving an echo");
  let isClaiming = false;
  try {
    await agent.run(() => {
      if (isClaiming) return;
      isClaiming = true;
      agent.log.info({}, "connected; waiting for addresses to probe");
      agent.spawnTask((signal) => claimProbes(agent, signal));
    });
  } finally {
    await echo?.close();
  }
}

async function claimProbes(agent: Agent, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const attempts = agent.getAttemptTokens();
    if (attempts.length >= MAX_PROBES) {
      await sleep(agent.clock, AT_CAPACITY_DELAY_MS, signal);
      continue;
    }
    const claim = agent.client.call("probe-claim", { wait_seconds: WAIT_SECONDS, attempts }, signal);
    const newProbe = claim.then(({ attempt }) =>
      attempt && !attempts.includes(attempt.token) ? attempt : null,
    );
    const probe = await agent.throttlePoll(agent.catchRejection({}, newProbe), signal);
    if (probe)
      agent.spawnTask((taskSignal) =>
        agent.trackAttempt(probe, taskSignal, (probeSignal) => runProbe(agent, probe, probeSignal)),
      );
  }
}

async function runProbe(agent: Agent, probe: ClaimedProbe, signal: AbortSignal): Promise<void> {
  const { client, clock, network, log } = agent;
  const { token, address, nonce } = probe;
  // Other kinds of check are ignored, so that a prober connects only to the attempt's address.
  const inbound = probe.checks.filter((check) => getCheckLocation(check) === "site");
  const context = { clock, network, address, nonce, signal };
  const checks = await Promise.all(inbound.map((check) => runCheck(check, context)));
  await client.call("probe-result", { token, checks }, signal);
  log.info({ address, not_passed: listUnpassedChecks(checks) }, "probed");
}
