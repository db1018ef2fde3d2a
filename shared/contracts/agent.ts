/** The protocol under /agent/v1. Unknown fields are ignored, for compatibility with newer agents. */
import { z } from "zod";
import { checkSchema } from "../profile.ts";
import { checkReport } from "./check-result.ts";
import { address, createLineSchema } from "./common.ts";

const token = z.string().min(1).max(100);
const waitSeconds = z.number().min(0).max(60).default(0);
const reports = z.array(checkReport).max(100).default([]);

export const heartbeatInput = z.object({
  /** The agent's role. A token of the other role is rejected, and does not count as a heartbeat. */
  role: z.enum(["validator", "prober"]).optional(),
  version: createLineSchema(64).optional(),
  /** The attempts that the agent is working on. */
  attempts: z.array(token).max(1000).optional(),
  /** The host's IPv4 addresses and its source address towards the server, for `ipvet doctor`. */
  host_addresses: z.array(address).max(1000).optional(),
  source_address: address.optional(),
});
export const heartbeatOutput = z.object({
  /** The validator's fixed IPs; empty for a prober. */
  slots: z.array(z.string()),
  /** Tokens of attempts that have ended. */
  abandon: z.array(z.string()),
  interval_seconds: z.number(),
});

export const claimInput = z.object({ slot: address.optional(), wait_seconds: waitSeconds });
export const claimedAttempt = z.object({
  token: z.string(),
  address: z.string(),
  fixed_ip: z.string(),
  control: z.boolean(),
  /** `checking` when the self-check of this attempt has been accepted already. */
  state: z.enum(["self_check", "checking"]),
  /** Outbound checks to run, and inbound ones to listen for. */
  checks: z.array(checkSchema),
  nonce: z.string(),
  echo_urls: z.array(z.string()),
  fip_settle_seconds: z.number(),
  self_check_timeout_seconds: z.number(),
});
export type ClaimedAttempt = z.infer<typeof claimedAttempt>;
export const claimOutput = z.object({ attempt: claimedAttempt.nullable() });

export const selfCheckInput = z.object({
  token,
  seen_address: address.nullable(),
  detail: z.string().max(2000).nullish(),
});
export const selfCheckOutput = z.object({ proceed: z.boolean() });

/** A long poll that returns when every site has reported, so that the final self-check runs after them. */
export const inboundWaitInput = z.object({ token, wait_seconds: waitSeconds });
export const inboundWaitOutput = z.object({ done: z.boolean() });

/** `checks` includes an inbound check only as `unknown`, if the validator could not listen for it. */
export const resultInput = z.object({ token, seen_address: address.nullable(), checks: reports });
export const acceptedOutput = z.object({ accepted: z.literal(true) });

export const probeClaimInput = z.object({
  wait_seconds: waitSeconds,
  /** Attempts that the prober is working on. Any other is offered again until it is reported. */
  attempts: z.array(token).max(1000).default([]),
});
export const claimedProbe = claimedAttempt.pick({ token: true, address: true, checks: true, nonce: true });
export type ClaimedProbe = z.infer<typeof claimedProbe>;
export const probeClaimOutput = z.object({ attempt: claimedProbe.nullable() });

export const probeResultInput = z.object({ token, checks: reports });
