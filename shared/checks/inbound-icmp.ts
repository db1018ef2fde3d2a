import { isLinkLocal } from "../address.ts";
import { TARGET_REASONS } from "./faults.ts";
import { createCheckSchema, defineCheckKind, defineFailure } from "./kind.ts";
import { replies } from "./options.ts";
import { PING_REASONS, runPing } from "./ping.ts";

export const inboundIcmp = defineCheckKind({
  runsOn: "site",
  summary: {
    en: "The address responds to pings from every site.",
    ru: "Адрес отвечает на ping с каждой площадки.",
  },
  schema: createCheckSchema("inbound_icmp", { replies }),
  getTraffic: () => ({ direction: "ingress", protocol: "icmp", port: null }),
  reasons: {
    inbound_no_ping_reply: defineFailure(
      "The address did not respond to pings from outside.",
      "Адрес не ответил на ping извне.",
    ),
    ...PING_REASONS,
    link_local_refused: TARGET_REASONS.link_local_refused,
  },

  async run(check, context) {
    if (isLinkLocal(context.address)) return { reason: "link_local_refused" };
    return runPing({ address: context.address, replies: check.replies }, context, "inbound_no_ping_reply");
  },
});
