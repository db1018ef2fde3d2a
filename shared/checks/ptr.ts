import type { Resolver } from "node:dns/promises";
import { createContext, Script } from "node:vm";
import { z } from "zod";
import { raceWithAbort } from "../deadline.ts";
import { getSystemErrorCode } from "../dial.ts";
import type { Outcome, RunContext } from "./kind.ts";
import { createCheckSchema, defineCheckKind, defineFailure, defineUnknown, sanitizeText } from "./kind.ts";
import {
  catchNoRecords,
  getSharedResolver,
  RESOLVER_REASONS,
  reverseOctets,
  toResolverOutcome,
} from "./lookup.ts";
import { serverResolverOptions } from "./options.ts";

const MAX_NAMES = 10;
const MAX_ALIASES = 5;
const MAX_MATCH_MS = 500;

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}

const schema = createCheckSchema("ptr", {
  pattern: z
    .string()
    .min(1)
    .max(300)
    .refine(isPattern, "must be a regular expression, such as \\.example\\.org$")
    .optional()
    .describe("A regular expression that the name must match, in any case and without its final dot."),
  ...serverResolverOptions,
});

const reasons = {
  ptr_missing: defineFailure("The address has no reverse name.", "У адреса нет обратного имени (PTR)."),
  ptr_mismatch: defineFailure(
    "The address's reverse name does not match the pattern.",
    "Обратное имя адреса не подходит под шаблон.",
  ),
  ptr_unconfirmed: defineFailure(
    "The address's reverse name does not resolve back to it.",
    "Обратное имя адреса не разрешается в этот же адрес.",
  ),
  ptr_tree_denied: defineUnknown(
    "The server's resolver returns NXDOMAIN for all reverse names. Set another one in the check's resolver option.",
    "Резолвер сервера отрицает существование всех обратных имён. Укажите другой в параметре resolver.",
  ),
  ptr_pattern_too_slow: defineUnknown(
    "The profile's pattern takes too long to match a name.",
    "Шаблон из профиля слишком долго сопоставляется с именем.",
  ),
  ...RESOLVER_REASONS,
};
type PtrOutcome = Outcome<keyof typeof reasons>;

export const ptr = defineCheckKind({
  runsOn: "server",
  summary: {
    en: "The address has a reverse name that matches the pattern and resolves back to it.",
    ru: "У адреса есть обратное имя, которое подходит под шаблон и разрешается в него же.",
  },
  schema,
  getTraffic: () => null,
  reasons,
  run: (check, context) =>
    raceWithAbort(verifyPtrRecord(check, context), context.signal).catch(toResolverOutcome),
});

async function verifyPtrRecord(check: z.infer<typeof schema>, context: RunContext): Promise<PtrOutcome> {
  const { pattern } = check;
  const resolver = getSharedResolver(check.resolver, context);
  const names = await resolveReverseNames(context.address, resolver);
  const evidence = { names: names.map((name) => sanitizeText(name)) };
  if (names.length === 0) {
    // A resolver set in the profile may serve only the operator's zones, so its NXDOMAIN is trusted.
    const isDenied = !check.resolver && (await isReverseTreeDenied(resolver));
    return { reason: isDenied ? "ptr_tree_denied" : "ptr_missing", evidence };
  }

  const matchingNames = pattern
    ? context.memo.get(`pattern ${pattern}`, () => createMatcher(pattern))(names)
    : names;
  if (!matchingNames) return { reason: "ptr_pattern_too_slow", evidence };
  if (matchingNames.length === 0) return { reason: "ptr_mismatch", evidence };

  const queries = matchingNames.map((name) => catchNoRecords(resolver.resolve4(name)));
  const lookups = await Promise.allSettled(queries);
  const forwardAddresses = lookups.flatMap((lookup) => (lookup.status === "fulfilled" ? lookup.value : []));
  if (forwardAddresses.includes(context.address)) return { reason: "ok", evidence };
  // EBADNAME means that the PTR name is malformed, which is not a resolver failure.
  const failedLookup = lookups
    .filter((lookup) => lookup.status === "rejected")
    .find(({ reason }) => getSystemErrorCode(reason) !== "EBADNAME");
  if (failedLookup) return toResolverOutcome(failedLookup.reason, evidence);
  const forward = forwardAddresses.slice(0, MAX_NAMES);
  return { reason: "ptr_unconfirmed", evidence: { ...evidence, forward } };
}

/** A resolver in an isolated network may return NXDOMAIN for every external name. */
const isReverseTreeDenied = (resolver: Resolver): Promise<boolean> =>
  resolver.resolveSoa("in-addr.arpa").then(
    () => false,
    (error) => getSystemErrorCode(error) === "ENOTFOUND",
  );

/** Classless delegation (RFC 2317) puts the record behind a CNAME, which not every resolver follows. */
async function resolveReverseNames(address: string, resolver: Resolver): Promise<string[]> {
  let owner: string | undefined = `${reverseOctets(address)}.in-addr.arpa`;
  for (let aliasCount = 0; owner && aliasCount <= MAX_ALIASES; aliasCount++) {
    const names = await resolver.resolvePtr(owner).catch((error) => {
      if (getSystemErrorCode(error) === "ENOTFOUND") return null;
      if (getSystemErrorCode(error) === "ENODATA") return [];
      throw error;
    });
    if (!names) break;
    if (names.length > 0) return names.slice(0, MAX_NAMES);
    [owner] = await catchNoRecords(resolver.resolveCname(owner));
  }
  return [];
}

/** Matches untrusted names with a timeout, so the event loop is not blocked. Returns null after a timeout. */
function createMatcher(pattern: string): (names: string[]) => string[] | null {
  const scope = createContext({ pattern: new RegExp(pattern, "i"), names: [] });
  const script = new Script("names.filter((name) => pattern.test(name))");
  let disabledUntil = 0;
  return (names) => {
    if (performance.now() < disabledUntil) return null;
    scope.names = names;
    try {
      return script.runInContext(scope, { timeout: MAX_MATCH_MS });
    } catch {
      disabledUntil = performance.now() + 20 * MAX_MATCH_MS;
      return null;
    }
  };
}
