/** `ipvet check`: a profile with no server, no cloud and no validator. */

import { computeVerdict, sortByProfileOrder } from "../server/scheduler/verdict.ts";
import { iterateAddresses } from "../shared/address-lists/address-list.ts";
import { CHECK_REASONS, runCheck } from "../shared/checks/index.ts";
import { createServerCheckRunner } from "../shared/checks/server-check-runner.ts";
import { EXIT } from "../shared/command-line.ts";
import { type CheckResult, toCheckResult } from "../shared/contracts/check-result.ts";
import { AppError } from "../shared/errors.ts";
import { type Check, getCheckLocation } from "../shared/profile.ts";
import { QUEUE_REASONS } from "../shared/reasons.ts";
import { readProfile } from "./configuration.ts";
import { type ListFlags, readInputs, validateList } from "./lists.ts";
import { print, printJsonArray, printMessage } from "./output.ts";
import { startProgress } from "./progress.ts";
import { createCheckTable, isFailingResult } from "./views.ts";

type CheckFlags = ListFlags & { profile: string; json?: boolean };
type Row = ReturnType<typeof createRow>;

const ADDRESS_CONCURRENCY = 256;
const REASON_MESSAGES: typeof CHECK_REASONS = { ...CHECK_REASONS, ...QUEUE_REASONS };

const formatIds = (checks: Check[]) => checks.map(({ id }) => id).join(", ");

function createRow(address: string | null, checks: CheckResult[]) {
  const { result, reason } = computeVerdict(checks);
  return { address, result, reason, explanation: REASON_MESSAGES[reason]?.en ?? null, checks };
}

const runOutbound = (checks: Check[]) =>
  Promise.all(checks.map(async (check) => toCheckResult(check, null, await runCheck(check))));

async function checkHost(checks: Check[]): Promise<Row[]> {
  const outbound = checks.filter((check) => getCheckLocation(check) === "validator");
  const skippedChecks = checks.filter((check) => !outbound.includes(check));
  if (outbound.length === 0)
    throw new AppError("invalid_input", "The profile has no outbound check. Name the addresses to check.");
  if (skippedChecks.length > 0)
    printMessage(`Skipped, because no address is specified: ${formatIds(skippedChecks)}.`);
  return [createRow(null, await runOutbound(outbound))];
}

async function checkAddresses(addresses: string[], checks: Check[]): Promise<Row[]> {
  const filterChecks = (location: string) => checks.filter((check) => getCheckLocation(check) === location);
  const outbound = filterChecks("validator");
  const inbound = filterChecks("site");
  const serverChecks = filterChecks("server");
  if (outbound.length > 0)
    printMessage(
      `Run once from this host, not through the addresses, and counted for each: ${formatIds(outbound)}.`,
    );
  if (inbound.length > 0)
    printMessage(`Unknown, as an inbound check needs a run with a prober: ${formatIds(inbound)}.`);
  const sharedResults = [
    ...(await runOutbound(outbound)),
    ...inbound.map((check) => toCheckResult(check, null, { status: "unknown", reason: "no_site" })),
  ];

  const runner = createServerCheckRunner();
  const progress = await startProgress();
  const rows: Row[] = [];
  // The workers share one iterator, so each address is checked once.
  const pendingEntries = addresses.entries();
  let doneCount = 0;
  const runWorker = async () => {
    for (const [index, address] of pendingEntries) {
      const serverResults = await Promise.all(
        serverChecks.map(async (check) => toCheckResult(check, null, await runner.run(check, address))),
      );
      rows[index] = createRow(address, sortByProfileOrder([...sharedResults, ...serverResults], checks));
      progress.update(++doneCount, addresses.length);
    }
  };
  await Promise.all(Array.from({ length: ADDRESS_CONCURRENCY }, runWorker));
  progress.stop();
  runner.close();
  return rows;
}

export async function runCheckCommand(inputs: string[], flags: CheckFlags): Promise<void> {
  if (flags.profile === "-" && inputs.includes("-"))
    throw new AppError("invalid_input", "Standard input can be read only once.");
  const { checks } = await readProfile(flags.profile);
  if (checks.length === 0)
    throw new AppError("invalid_input", "The profile has no check, and the self-check needs a run.");
  const list = inputs.length > 0 ? await readInputs(inputs, flags) : null;
  if (list) validateList(list, flags);

  const rows = await (list ? checkAddresses([...iterateAddresses(list)], checks) : checkHost(checks));
  if (rows.some(({ result }) => isFailingResult(result))) process.exitCode = EXIT.addressFailed;
  if (flags.json) return printJsonArray(rows);
  const lines = rows.map(({ address, result, reason, explanation }) => [
    address ?? "this host",
    result,
    result === "pass" ? "" : `${reason}: ${explanation}`,
  ]);
  print(flags, rows, lines, rows.length === 1 && createCheckTable(rows[0]?.checks ?? []));
}
