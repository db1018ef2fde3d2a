/** DNS query helpers shared by the check kinds. */
import type { Resolver } from "node:dns/promises";
import { getSystemErrorCode } from "../dial.ts";
import { defineUnknown, type Evidence, type RunContext } from "./kind.ts";

export const RESOLVER_REASONS = {
  resolver_refused: defineUnknown(
    "The resolver or the zone's name server refused the query.",
    "Резолвер отклонил запрос или сам получил отказ от зоны.",
  ),
  resolver_failed: defineUnknown(
    "The resolver returned no usable response.",
    "Резолвер не дал пригодного ответа.",
  ),
};

/** Keeps only the error code: the message contains the query name, which may include an access key. */
export function toResolverOutcome(error: unknown, evidence?: Evidence) {
  const code = getSystemErrorCode(error);
  const reason: keyof typeof RESOLVER_REASONS = code === "EREFUSED" ? "resolver_refused" : "resolver_failed";
  return { reason, evidence: { ...evidence, error: code } };
}

/** Maps ENOTFOUND and ENODATA to an empty record list. */
export const catchNoRecords = <T>(query: Promise<T[]>): Promise<T[]> =>
  query.catch((error) => {
    if (["ENOTFOUND", "ENODATA"].includes(getSystemErrorCode(error))) return [];
    throw error;
  });

export const getSharedResolver = (server: string | undefined, { memo, network }: RunContext): Resolver =>
  memo.get(
    `resolver ${server}`,
    () => network.createResolver({ server }),
    (resolver) => resolver.cancel(),
  );

export const reverseOctets = (address: string): string => address.split(".").reverse().join(".");
