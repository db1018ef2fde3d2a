import { describeNetworkError } from "../dial.ts";
import { defineUnknown, type Outcome, type RunContext, sanitizeText } from "./kind.ts";

export const PING_REASONS = {
  ping_broken: defineUnknown(
    "The ping program does not work on the host that ran the check.",
    "На узле, выполнявшем проверку, не работает программа ping.",
  ),
};

/** Shared by `icmp` and `inbound_icmp`. Returns `noReplyReason` if fewer than `target.replies` arrive. */
export async function runPing<NoReply extends string>(
  target: { address: string; replies: number },
  { network, from, signal }: RunContext,
  noReplyReason: NoReply,
): Promise<Outcome<NoReply | "ping_broken">> {
  try {
    const statistics = await network.ping({ ...target, from, signal });
    const evidence = { target: target.address, ...statistics };
    return { reason: statistics.received >= target.replies ? "ok" : noReplyReason, evidence };
  } catch (error) {
    return { reason: "ping_broken", evidence: { error: sanitizeText(describeNetworkError(error)) } };
  }
}
