/** Types and helpers for defining a check kind. */
import { z } from "zod";
import type { Clock } from "../clock.ts";
import type { CheckStatus } from "../contracts/check-result.ts";
import { type LocalizedMessage, name } from "../contracts/common.ts";
import type { Route } from "../dial.ts";
import type { Memo } from "./memo.ts";

export type RunsOn = "validator" | "site" | "server";
export type Evidence = Record<string, unknown>;

/** Each code has a fixed status, so that a local error can never be reported as an address failure. */
export type Reasons<Code extends string = string> = Record<Code, LocalizedMessage & { status: CheckStatus }>;

export interface Outcome<Code extends string> {
  reason: Code | "ok";
  evidence?: Evidence;
}

/** `signal` aborts at the check's deadline; `run` then returns the reason for the timeout. */
export interface RunContext extends Route {
  clock: Clock;
  /** The address under test. */
  address: string;
  nonce: string;
  /** Shared by the checks of one `ServerCheckRunner`: resolvers, files and zone health. */
  memo: Memo;
}

/** Traffic that a validator's security groups must allow. */
export interface Traffic {
  direction: "ingress" | "egress";
  protocol: "icmp" | "tcp" | "udp";
  port: number | null;
}

export function getUrlTraffic(text: string): Traffic {
  const { port, protocol } = new URL(text);
  return { direction: "egress", protocol: "tcp", port: Number(port) || (protocol === "https:" ? 443 : 80) };
}

export interface CheckKindDefinition<Schema extends z.ZodType, Code extends string> {
  runsOn: RunsOn;
  /** Describes the pass condition. */
  summary: LocalizedMessage;
  schema: Schema;
  reasons: Reasons<Code>;
  /** Used by the doctor. Null if the check sends no traffic through the validator. */
  getTraffic(check: z.output<Schema>): Traffic | null;
  run(check: z.output<Schema>, context: RunContext): Promise<Outcome<NoInfer<Code>>>;
  /** Returns the check with its access key masked. Only for kinds whose options may contain one. */
  mask?(check: z.output<Schema>): z.output<Schema>;
  /** Restores the stored key in a check that was read masked, then edited. `path` is for error messages. */
  unmask?(edited: z.output<Schema>, stored: z.output<Schema> | undefined, path: string): z.output<Schema>;
}

export const defineCheckKind = <Schema extends z.ZodType, Code extends string>(
  kind: CheckKindDefinition<Schema, Code>,
) => kind;

export const defineFailure = (en: string, ru: string) => ({ status: "fail" as const, en, ru });
export const defineUnknown = (en: string, ru: string) => ({ status: "unknown" as const, en, ru });

export const createTimeoutSchema = (defaultSeconds: number) =>
  z.number().min(0.1).max(300).default(defaultSeconds).describe("The timeout of the whole check.");

/** Combines the common fields of a check with a kind's `options`. */
export const createCheckSchema = <Name extends string, Options extends z.ZodRawShape>(
  kind: Name,
  options: Options,
) =>
  z.strictObject({
    id: name.describe("The check's name in results; unique in its profile."),
    kind: z.literal(kind),
    level: z
      .enum(["required", "advisory"])
      .default("required")
      .describe("A failed `required` check fails the address; an `advisory` one makes it `partial`."),
    timeout_seconds: createTimeoutSchema(10),
    ...options,
  });

/** Truncates remote text, and replaces control characters and unpaired surrogates with spaces. */
export const sanitizeText = (text: string, maxLength = 300): string =>
  text
    .slice(0, maxLength)
    .replace(/[\p{Cc}\p{Cs}]/gu, " ")
    .trim();
