import { DialError, resolveTarget } from "../dial.ts";
import { TARGET_REASONS } from "./faults.ts";
import { createCheckSchema, defineCheckKind, defineFailure } from "./kind.ts";
import { host, replies } from "./options.ts";
import { PING_REASONS, runPing } from "./ping.ts";

export const icmp = defineCheckKind({
  runsOn: "validator",
  summary: { en: "A host responds to pings from the address.", ru: "Узел отвечает на ping с адреса." },
  schema: createCheckSchema("icmp", { host, replies }),
  getTraffic: () => ({ direction: "egress", protocol: "icmp", port: null }),
  reasons: {
    icmp_no_reply: defineFailure(
      "The target did not respond to pings from this address.",
      "Цель не ответила на ping с этого адреса.",
    ),
    ...PING_REASONS,
    ...TARGET_REASONS,
  },

  async run(check, context) {
    try {
      const address = await resolveTarget(check.host, context);
      return await runPing({ address, replies: check.replies }, context, "icmp_no_reply");
    } catch (error) {
      if (!(error instanceof DialError) || error.reason === "tls_failed") throw error;
      return { reason: error.reason, evidence: { error: error.message } };
    }
  },
});
