import { isOwnAddress } from "../shared/network.ts";
import { Agent } from "./agent.ts";
import { runAttempt } from "./attempt.ts";
import type { AgentOptions } from "./options.ts";

/**
 * The claim that follows an attempt is in flight while the previous address is detached, which can make it
 * hang. So `wait_seconds` starts low, and doubles only while the slot is idle.
 */
const MIN_WAIT_SECONDS = 1;
const MAX_WAIT_SECONDS = 16;

/** Resolves after `signal` aborts. Rejects with an `AppError` if `server` or `token` is invalid. */
export async function runValidator(options: AgentOptions): Promise<void> {
  const agent = new Agent("validator", options);
  const slotTasks = new Map<string, () => void>();
  const spawnSlotTask = (slot: string) => agent.spawnTask((signal) => runSlotLoop(agent, slot, signal));
  let lastSlots: string | undefined;

  await agent.run(({ slots }) => {
    // A slot that is not an address of this host comes from a wrong port_id, and may belong to a customer.
    const ownSlots = slots.filter((slot) => isOwnAddress(agent.network, slot));
    const foreignSlots = slots.filter((slot) => !ownSlots.includes(slot));
    if (lastSlots === `${ownSlots}/${foreignSlots}`) return;
    lastSlots = `${ownSlots}/${foreignSlots}`;

    if (foreignSlots.length > 0)
      agent.log.warn(
        { slots: foreignSlots, host_addresses: agent.network.listAddresses() },
        "these slots are not addresses of this host and stay unused; check the validator's port, or add them to the interface",
      );
    if (ownSlots.length > 0) agent.log.info({ slots: ownSlots }, "connected; claiming addresses");

    for (const [slot, stop] of slotTasks) {
      if (ownSlots.includes(slot)) continue;
      stop();
      slotTasks.delete(slot);
    }
    for (const slot of ownSlots) if (!slotTasks.has(slot)) slotTasks.set(slot, spawnSlotTask(slot));
  });
}

async function runSlotLoop(agent: Agent, slot: string, signal: AbortSignal): Promise<void> {
  let wait_seconds = MIN_WAIT_SECONDS;
  while (!signal.aborted) {
    const claim = agent.client.call("claim", { slot, wait_seconds }, signal).then(({ attempt }) => attempt);
    const attempt = await agent.throttlePoll(agent.catchRejection({ slot }, claim), signal);
    wait_seconds = attempt ? MIN_WAIT_SECONDS : Math.min(2 * wait_seconds, MAX_WAIT_SECONDS);
    if (attempt)
      await agent.trackAttempt(attempt, signal, (attemptSignal) => runAttempt(agent, attempt, attemptSignal));
  }
}
