import { toAddress } from "../shared/address.ts";
import * as addressList from "../shared/address-lists/address-list.ts";
import { name } from "../shared/contracts/common.ts";
import { DEFAULT_PROFILE } from "../shared/contracts/limits.ts";
import { AppError } from "../shared/errors.ts";
import { connect } from "./api.ts";
import { createApiCommand, createSchemaParser, type Flags } from "./command.ts";
import { formatAddressCount, formatNumber } from "./format.ts";
import * as lists from "./lists.ts";
import { print, printMessage } from "./output.ts";
import * as views from "./views.ts";
import { waitForAddresses, waitForRun } from "./wait.ts";

interface SubmitFlags extends Flags, lists.ListFlags {
  fromCloud?: boolean;
  profile: string;
  name?: string;
  spread?: boolean;
  dryRun?: boolean;
  wait?: boolean;
}

export const submit = createApiCommand(
  "submit [input...]",
  "Start a run. An input is a file (text, CSV, xlsx, JSON, YAML), - for standard input, or an address, prefix or range.",
  [
    "submit 203.0.113.0/24 '!203.0.113.1' --wait",
    "submit leased.xlsx --column 'Public IP' --dry-run",
    "submit --from-cloud --profile mail --spread",
  ],
)
  .option("--from-cloud", "submit the project's unattached floating IPs")
  .option(
    "--profile <name>",
    "the checks that an address must pass",
    createSchemaParser(name),
    DEFAULT_PROFILE,
  )
  .option("--name <text>", "a name for the run")
  .addOption(lists.createColumnOption())
  .addOption(lists.createSkipInvalidOption())
  .option("--spread", "test a few addresses of each /24 first, so that a failing range is detected early")
  .option("--dry-run", "print the addresses and submit nothing; needs no server")
  .option(
    "--wait",
    "wait until the run has finished; exit 1 if an address is fail or inconclusive, else 3 if one is skipped",
  )
  .action(async (inputs: string[], flags: SubmitFlags) => {
    if (inputs.length === 0 && !flags.fromCloud)
      throw new AppError(
        "invalid_input",
        "Name a file, a range or - for standard input, or pass --from-cloud.",
      );
    const freeRanges = flags.fromCloud ? (await connect(flags).lists.fromCloud.query()).ranges : [];
    if (flags.fromCloud && freeRanges.length === 0)
      printMessage("The project has no unattached floating IP.");
    const list = await lists.readInputs(inputs, flags, freeRanges);
    await (flags.dryRun ? printPreview(list, flags) : startRun(list, flags));
  });

function printPreview(list: lists.Inputs, flags: SubmitFlags): void {
  const { count, repeated, rejected, rejected_count, files } = list;
  const addresses = flags.spread
    ? Array.from(addressList.iterateInSpreadOrder(list), toAddress)
    : [...addressList.iterateAddresses(list)];
  try {
    lists.validateList(list, flags);
  } finally {
    print(flags, { addresses, count, repeated, rejected, rejected_count, files }, addresses.join("\n"));
  }
  const omitted = [
    repeated > 0 && `${formatNumber(repeated)} repeated`,
    list.excluded.length > 0 && `${formatNumber(list.excluded.length)} named with !`,
  ].filter(Boolean);
  const omittedSuffix = omitted.length > 0 ? `, not counting ${omitted.join(" and ")}` : "";
  printMessage(`${formatAddressCount(count)}${omittedSuffix}. Nothing was submitted.`);
}

async function startRun(list: lists.Inputs, flags: SubmitFlags): Promise<void> {
  lists.validateList(list, flags);
  const api = connect(flags);
  const started = await api.runs.create.mutate({
    addresses: await addressList.formatRanges(list),
    profile: flags.profile,
    name: flags.name,
    order: flags.spread ? "spread" : "listed",
  });
  const { id, accepted, already_queued } = started;
  const queuedSuffix = already_queued
    ? `; ${formatNumber(already_queued)} already queued in another run`
    : "";
  const summary = `Run ${id}: ${formatAddressCount(accepted)} accepted${queuedSuffix}.`;
  if (!flags.wait) {
    print(flags, started, summary);
    const offlineWarning = views.describeOfflineSites(await api.runs.get.query({ id }));
    if (offlineWarning) printMessage(offlineWarning);
    if (already_queued > 0)
      printMessage("Those stay in their run, with its profile; `ipvet status ADDRESS` names it.");
    return accepted > 0 ? printMessage(`To follow it: ipvet status ${id} --wait`) : undefined;
  }

  printMessage(`${summary} Ctrl-C stops the waiting, not the run.`);
  const run = await waitForRun(api, id);
  if (already_queued === 0) {
    await views.printRun(api, flags, run, started);
    return views.setExitCodeIfSkipped(run.results.skipped);
  }
  const otherCounts = await waitForAddresses(api, addressList.iterateAddresses(list), { except: id });
  views.setExitCodeByCounts(otherCounts);
  const text = `Already queued in another run, and tested by its profile: ${views.describeCounts(otherCounts)}.`;
  await views.printRun(api, flags, run, { ...started, already_queued_results: otherCounts }, text);
  views.setExitCodeIfSkipped(run.results.skipped + otherCounts.skipped);
}
