/** The registry of check kinds, and the entry point for running a check. */
import { z } from "zod";
import { isAddress } from "../address.ts";
import { systemClock, withDeadline } from "../clock.ts";
import type { CheckReport } from "../contracts/check-result.ts";
import type { LocalizedMessage } from "../contracts/common.ts";
import { onAbort } from "../deadline.ts";
import { describeNetworkError } from "../dial.ts";
import { hostNetwork } from "../network.ts";
import { blocklist } from "./blocklist.ts";
import { dns } from "./dns.ts";
import { dnsbl } from "./dnsbl.ts";
import { geo } from "./geo.ts";
import { http } from "./http.ts";
import { icmp } from "./icmp.ts";
import { inboundIcmp } from "./inbound-icmp.ts";
import { inboundTcp } from "./inbound-tcp.ts";
import type { CheckKindDefinition, Outcome, Reasons, RunContext } from "./kind.ts";
import { defineUnknown, sanitizeText } from "./kind.ts";
import { Memo } from "./memo.ts";
import { ptr } from "./ptr.ts";
import { smtp } from "./smtp.ts";
import { tcp } from "./tcp.ts";

const KINDS = [http, tcp, smtp, dns, icmp, inboundTcp, inboundIcmp, dnsbl, ptr, blocklist, geo] as const;

type CheckSchema = (typeof KINDS)[number]["schema"];
export type Check = z.infer<CheckSchema>;
type AnyKind = CheckKindDefinition<z.ZodType<Check>, string>;

const getKindName = (kind: (typeof KINDS)[number]) => kind.schema.shape.kind.value;
type KindsByName = Record<Check["kind"], AnyKind>;
const kindsByName = Object.fromEntries<AnyKind>(
  KINDS.map((kind) => [getKindName(kind), kind]),
) as KindsByName;

export const getCheckKind = (check: Pick<Check, "kind">): AnyKind => kindsByName[check.kind];

export const checkSchema = z.discriminatedUnion(
  "kind",
  KINDS.map((kind) => kind.schema) as [CheckSchema, ...CheckSchema[]],
  { error: `must be a check whose kind is one of ${KINDS.map(getKindName).join(", ")}` },
);

/** Reasons that a check of any kind can have. */
export const COMMON_REASONS = {
  ok: { status: "pass", en: "The check passed.", ru: "Проверка пройдена." },
  check_interrupted: defineUnknown(
    "The check was stopped before it had a result.",
    "Проверка была остановлена до получения ответа.",
  ),
  check_error: defineUnknown("The check could not be run.", "Проверку не удалось выполнить."),
} satisfies Reasons;

const REASONS: Reasons = Object.assign({}, COMMON_REASONS, ...KINDS.map((kind) => kind.reasons));

export const CHECK_REASONS: Record<string, LocalizedMessage> = Object.fromEntries(
  Object.entries(REASONS).map(([code, { en, ru }]) => [code, { en, ru }]),
);

/** Form metadata for each kind. `options` is the JSON Schema of a check's input. */
export const describeKinds = () =>
  KINDS.map((kind) => ({
    name: getKindName(kind),
    runs_on: kind.runsOn,
    summary: kind.summary,
    options: z.toJSONSchema(kind.schema, { io: "input" }),
  }));

/** An outbound check takes `from`; an inbound one `address` and `nonce`; a server-side one `address`. */
export type CheckContext = Partial<RunContext>;

/** Time after the deadline in which a kind may still return its own timeout reason. */
const GRACE_MS = 1000;

/** Never throws, and returns within `timeout_seconds` plus `GRACE_MS`. */
export async function runCheck(check: Check, context: CheckContext = {}): Promise<CheckReport> {
  const { clock = systemClock, network = hostNetwork, from, address = "", nonce = "" } = context;
  const memo = context.memo ?? new Memo();
  const timeoutMs = check.timeout_seconds * 1000;
  const startedAt = performance.now();
  let cancelGraceTimeout: (() => void) | undefined;
  const runKind = (signal: AbortSignal) =>
    new Promise<Outcome<string>>((resolve, reject) => {
      const rejectOnTimeout = () => reject(new Error(`the check timed out after ${timeoutMs} ms`));
      onAbort(signal, () => {
        cancelGraceTimeout = clock.setTimer(GRACE_MS, rejectOnTimeout);
      });
      const runContext = { clock, network, from, address, nonce, memo, signal };
      getCheckKind(check).run(check, runContext).then(resolve, reject);
    });
  let outcome: Outcome<string> = { reason: "check_interrupted" };
  try {
    if (!isAddress(address) && getCheckKind(check).runsOn !== "validator")
      throw new Error(`a ${check.kind} check requires an IPv4 address, got "${address}"`);
    if (!context.signal?.aborted) outcome = await withDeadline(clock, timeoutMs, context.signal, runKind);
  } catch (error) {
    outcome = { reason: "check_error", evidence: { error: sanitizeText(describeNetworkError(error)) } };
  }
  cancelGraceTimeout?.();
  if (!context.memo) memo.close();

  // A kind cannot distinguish an abort from its timeout, and would report a failure of the address.
  const { reason, evidence = {} } = context.signal?.aborted ? { reason: "check_interrupted" } : outcome;
  const duration_ms = Math.round((performance.now() - startedAt) * 10) / 10;
  return { id: check.id, status: REASONS[reason]?.status ?? "unknown", reason, duration_ms, evidence };
}

export const SERVER_CHECK_REASONS: ReadonlySet<string> = new Set(
  KINDS.flatMap(({ runsOn, reasons }) => (runsOn === "server" ? Object.keys(reasons) : [])),
);
