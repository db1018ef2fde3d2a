import type { Role } from "../../../shared/contracts/states.ts";
import { AppError } from "../../../shared/errors.ts";
import type { Context } from "../../context.ts";
import { recordProberLiveness, recordValidatorLiveness } from "../../fleet/liveness.ts";
import { getHeartbeatIntervalSeconds } from "../leases.ts";
import { type AgentInput, findOpenAttempt, isAttemptActive, REPORTED_OUTCOMES } from "./protocol.ts";

export async function handleHeartbeat(
  context: Context,
  agent: { role: Role; name: string },
  { role, version, attempts, host_addresses, source_address }: AgentInput<"heartbeatInput">,
) {
  if (role && role !== agent.role)
    throw new AppError(
      "forbidden",
      `The token belongs to the ${agent.role} ${agent.name}. Give this agent a ${role}'s token, or run \`ipvet ${agent.role}\`.`,
    );
  return context.writer.run((tx) => {
    const versionPatch = version === undefined ? {} : { version };
    const hostPatch = host_addresses && {
      host: { addresses: host_addresses, source_address: source_address ?? null },
    };
    const isValidator = agent.role === "validator";
    if (isValidator) recordValidatorLiveness(tx, agent.name, { ...versionPatch, ...hostPatch });
    else recordProberLiveness(tx, agent.name, versionPatch);

    // If the agent omits `attempts`, `abandon` lists its attempts that the server has ended.
    const openAttempts = isValidator ? tx.attempts.findBy("validator", agent.name) : [];
    const tokens =
      attempts ??
      openAttempts.filter(({ outcome }) => !REPORTED_OUTCOMES.includes(outcome)).map(({ token }) => token);
    // The interval must stay below the policy's `silence_seconds`, or a healthy agent would trigger healing.
    const policy = tx.healing.current.approved?.policy;
    const healingTimeoutSeconds =
      policy && policy.mode !== "off" ? policy.silence_seconds : Number.POSITIVE_INFINITY;
    return {
      slots: isValidator ? tx.slots.findBy("validator", agent.name).map(({ fixed_ip }) => fixed_ip) : [],
      abandon: tokens.filter((token) => !isAttemptActive(findOpenAttempt(tx, token))),
      interval_seconds: Math.min(getHeartbeatIntervalSeconds(tx.settings.current), healingTimeoutSeconds / 4),
    };
  });
}
