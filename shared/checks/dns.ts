import { z } from "zod";
import { raceWithAbort } from "../deadline.ts";
import { getSystemErrorCode } from "../dial.ts";
import { isOwnAddress } from "../network.ts";
import { HOST_REASONS } from "./faults.ts";
import { createCheckSchema, defineCheckKind, defineFailure, sanitizeText } from "./kind.ts";
import { catchNoRecords, RESOLVER_REASONS, toResolverOutcome } from "./lookup.ts";
import { isHostName, resolver } from "./options.ts";

export const dns = defineCheckKind({
  runsOn: "validator",
  summary: {
    en: "A resolver responds to a query from the address.",
    ru: "Резолвер отвечает на запрос с адреса.",
  },
  schema: createCheckSchema("dns", {
    resolver: resolver.describe("The resolver, as `address[:port]`."),
    name: z.string().refine(isHostName, "must be a domain name").describe("The name to query."),
    type: z.enum(["A", "AAAA", "MX", "NS", "TXT"]).default("A").describe("The type of record."),
  }),
  getTraffic: (check) => ({
    direction: "egress",
    protocol: "udp",
    port: Number(check.resolver.split(":")[1] ?? 53),
  }),
  reasons: {
    dns_no_answer: defineFailure(
      "The resolver did not respond to this address.",
      "Резолвер не ответил этому адресу.",
    ),
    dns_no_records: defineFailure(
      "The resolver returned no such records to this address.",
      "Резолвер ответил этому адресу, что у имени нет таких записей.",
    ),
    ...RESOLVER_REASONS,
    ...HOST_REASONS,
  },

  async run(check, { network, from, signal }) {
    const evidence = { resolver: check.resolver, question: `${check.name} ${check.type}` };
    // The DNS library reports a failed bind as a resolver error, so check `from` first.
    if (from && !isOwnAddress(network, from))
      return { reason: "host_fault", evidence: { ...evidence, error: `${from} is not on this host` } };

    const client = network.createResolver({ server: check.resolver, from });
    try {
      const query = client.resolve(check.name, check.type).then((records): unknown[] => [records].flat());
      const records = await raceWithAbort(catchNoRecords(query), signal);
      const answers = records
        .slice(0, 10)
        .map((record) => sanitizeText(typeof record === "string" ? record : JSON.stringify(record)));
      return { reason: records.length > 0 ? "ok" : "dns_no_records", evidence: { ...evidence, answers } };
    } catch (error) {
      const isTimeout = ["ETIMEOUT", "ETIMEDOUT"].includes(getSystemErrorCode(error));
      return isTimeout ? { reason: "dns_no_answer", evidence } : toResolverOutcome(error, evidence);
    } finally {
      client.cancel();
    }
  },
});
