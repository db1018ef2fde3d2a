import type { Resolver } from "node:dns/promises";
import { getDomain } from "tldts";
import { z } from "zod";
import { parsePrefixRange, toNumber } from "../address.ts";
import { withDeadline } from "../clock.ts";
import { prefix } from "../contracts/addresses.ts";
import { raceWithAbort } from "../deadline.ts";
import { createKeyRequiredError, MASK, maskKeys } from "./keys.ts";
import type { Outcome, RunContext } from "./kind.ts";
import { createCheckSchema, defineCheckKind, defineFailure, defineUnknown, sanitizeText } from "./kind.ts";
import * as dns from "./lookup.ts";
import { isHostName, serverResolverOptions } from "./options.ts";

/** The test entries of every list (RFC 5782, section 5). */
const ALWAYS_LISTED = "127.0.0.2";
const NEVER_LISTED = "127.0.0.1";
const HEALTHY_TTL_MS = 30_000;
const UNHEALTHY_TTL_MS = 2000;

const schema = createCheckSchema("dnsbl", {
  zone: z
    .string({ error: "must be a domain name" })
    .max(170)
    .refine((zone) => isHostName(zone.replaceAll(MASK, "key")), "must be a domain name")
    .describe("The list's zone. A label that looks like an access key is masked wherever it is shown."),
  access_key: z
    .string()
    .regex(/^([\w-]{1,63}|\*\*\*)$/, "must be 1 to 63 letters, digits or dashes")
    .optional()
    .describe("A label to prepend to the zone. It is always masked."),
  ignore_answers: z
    .array(prefix)
    .max(50)
    .optional()
    .describe(
      "Answers, or prefixes of answers, that do not count as a listing, such as those of a policy list.",
    ),
  ...serverResolverOptions,
});
type DnsblCheck = z.infer<typeof schema>;

const reasons = {
  dnsbl_listed: defineFailure("The address is on a DNS block list.", "Адрес внесён в чёрный список DNSBL."),
  dnsbl_unhealthy: defineUnknown(
    "The DNS block list returns wrong records for its test entries, or invalid records.",
    "Список DNSBL неверно отвечает на собственные тестовые записи или даёт бессмысленные ответы.",
  ),
  ...dns.RESOLVER_REASONS,
};
type DnsblOutcome = Outcome<keyof typeof reasons>;

export const dnsbl = defineCheckKind({
  runsOn: "server",
  summary: {
    en: "A healthy DNS block list does not list the address.",
    ru: "Исправный список DNSBL не содержит адреса.",
  },
  schema,
  getTraffic: () => null,
  reasons,
  mask: maskKey,
  unmask: restoreKey,

  async run(check, context) {
    const zone = check.access_key ? `${check.access_key}.${check.zone}` : check.zone;
    const query = queryListing(check, zone, context);
    const { reason, evidence } = await raceWithAbort(query, context.signal).catch(dns.toResolverOutcome);
    return { reason, evidence: { zone: maskKey(check).zone, ...evidence } };
  },
});

async function queryListing(check: DnsblCheck, zone: string, context: RunContext): Promise<DnsblOutcome> {
  const resolver = dns.getSharedResolver(check.resolver, context);
  const key = `health ${check.resolver} ${zone}`;
  const health = await context.memo.get(key, () => createHealthCheck(zone, resolver))();
  if (health.reason !== "ok") return health;

  const answers = await queryZone(context.address, zone, resolver);
  if (answers.some(isErrorCode)) return { reason: "resolver_refused", evidence: { answers } };
  const relevantAnswers = answers.filter((answer) => !isIgnored(check, answer));
  if (relevantAnswers.length === 0) return { reason: "ok", evidence: { answers } };
  if (!relevantAnswers.some(isListing)) return { reason: "dnsbl_unhealthy", evidence: { answers } };

  // A rate-limiting list may start to list every address, and the cached health result may be stale.
  const controlAnswers = await queryZone(NEVER_LISTED, zone, resolver);
  if (controlAnswers.length > 0) {
    const reason = controlAnswers.some(isErrorCode) ? "resolver_refused" : "dnsbl_unhealthy";
    return { reason, evidence: { answers, test_entries: { [NEVER_LISTED]: controlAnswers } } };
  }

  // The TXT record is optional evidence, so its query gets a quarter of `timeout_seconds`.
  const records = await withDeadline(context.clock, check.timeout_seconds * 250, context.signal, (signal) =>
    raceWithAbort(resolver.resolveTxt(`${dns.reverseOctets(context.address)}.${zone}`), signal),
  ).catch(() => []);
  const keys = [...findAccessKeys(check.zone), check.access_key ?? MASK].filter((key) => !key.includes(MASK));
  const text = records.slice(0, 5).map((parts) => sanitizeText(maskKeys(parts.join(""), keys)));
  return { reason: "dnsbl_listed", evidence: { answers, text } };
}

const queryZone = async (address: string, zone: string, resolver: Resolver): Promise<string[]> =>
  (await dns.catchNoRecords(resolver.resolve4(`${dns.reverseOctets(address)}.${zone}`))).slice(0, 20);

const isErrorCode = (answer: string) => answer.startsWith("127.255.255.");
/**
 * Stricter than RFC 5782, section 6, where any A record is a listing. One outside 127/8 may come from a
 * parked domain or a resolver that rewrites NXDOMAIN, and 127.0.0.1 from a filtering resolver.
 */
const isListing = (answer: string) => answer.startsWith("127.") && answer !== "127.0.0.1";

const isIgnored = ({ ignore_answers = [] }: DnsblCheck, answer: string) =>
  ignore_answers
    .map((text) => parsePrefixRange(text))
    .some((range) => range && range[0] <= toNumber(answer) && toNumber(answer) <= range[1]);

/** Returns a function that tests the zone's health and caches the outcome. */
function createHealthCheck(zone: string, resolver: Resolver): () => Promise<DnsblOutcome> {
  let health: Promise<DnsblOutcome> | undefined;
  let expiresAt = Number.POSITIVE_INFINITY;
  return () => {
    if (health && performance.now() < expiresAt) return health;
    expiresAt = Number.POSITIVE_INFINITY;
    health = testZone(zone, resolver)
      .catch(dns.toResolverOutcome)
      .then((outcome) => {
        expiresAt = performance.now() + (outcome.reason === "ok" ? HEALTHY_TTL_MS : UNHEALTHY_TTL_MS);
        return outcome;
      });
    return health;
  };
}

async function testZone(zone: string, resolver: Resolver): Promise<DnsblOutcome> {
  const [listed, unlisted] = await Promise.all([
    queryZone(ALWAYS_LISTED, zone, resolver),
    queryZone(NEVER_LISTED, zone, resolver),
  ]);
  const evidence = { test_entries: { [ALWAYS_LISTED]: listed, [NEVER_LISTED]: unlisted } };
  if ([...listed, ...unlisted].some(isErrorCode)) return { reason: "resolver_refused", evidence };
  const healthy = listed.some(isListing) && unlisted.length === 0;
  return { reason: healthy ? "ok" : "dnsbl_unhealthy", evidence };
}

/** Treats a subdomain label as a key if it has at least 12 characters, or at least 8 including a digit. */
function findAccessKeys(zone: string): string[] {
  const labels = zone.replace(/\.$/, "").split(".");
  const domainLabelCount = getDomain(zone.replaceAll(MASK, "key"))?.split(".").length ?? 1;
  return labels
    .slice(0, -domainLabelCount)
    .filter((label) => label.length >= 12 || (label.length >= 8 && /\d/.test(label)));
}

export function maskKey(check: DnsblCheck): DnsblCheck {
  const keys = findAccessKeys(check.zone);
  const labels = check.zone.split(".").map((label) => (keys.includes(label) ? MASK : label));
  return { ...check, zone: labels.join("."), ...(check.access_key && { access_key: MASK }) };
}

function restoreKey(edited: DnsblCheck, stored: DnsblCheck | undefined, path: string): DnsblCheck {
  const zoneMasked = edited.zone.includes(MASK);
  const keyMasked = edited.access_key === MASK;
  if (!zoneMasked && !keyMasked) return edited;
  const sameZone = stored && [stored.zone, maskKey(stored).zone].includes(edited.zone);
  if (!sameZone || stored.resolver !== edited.resolver || (keyMasked && !stored.access_key))
    throw createKeyRequiredError(`${path}.${zoneMasked ? "zone" : "access_key"}`, "zone and resolver");
  return { ...edited, zone: stored.zone, ...(keyMasked && { access_key: stored.access_key }) };
}
