import { runCheck } from "../../shared/checks/index.ts";
import { toCheckResult } from "../../shared/contracts/check-result.ts";
import { AppError } from "../../shared/errors.ts";
import { type Check, getCheckLocation, restoreSecrets } from "../../shared/profile.ts";
import type { Context } from "../context.ts";
import { findProfile } from "./service.ts";

/** Runs a check once from the server to test its options. Nothing is recorded. */
export async function runCheckOnce(
  { writer, network }: Context,
  input: { check: Check; address?: string; profile?: string },
  signal?: AbortSignal,
) {
  const location = getCheckLocation(input.check);
  if (location === "site")
    throw new AppError("invalid_input", "An inbound check can be executed only in a run.");
  if (location === "server" && !input.address)
    throw new AppError("invalid_input", "address: is required for a server-side check");

  const stored = await writer.run((tx) => findProfile(tx, input.profile ?? ""));
  const [check = input.check] = restoreSecrets({ name: "trial", checks: [input.check] }, stored).checks;
  return toCheckResult(check, null, await runCheck(check, { network, address: input.address, signal }));
}
