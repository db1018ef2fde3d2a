import { existsSync } from "node:fs";
import type { QueueItem } from "../shared/contracts/addresses.ts";
import { AppError } from "../shared/errors.ts";
import { connect } from "./api.ts";
import { createApiCommand, type Flags } from "./command.ts";
import { addFilterOptions, type FilterFlags, selectAddresses, validateFilter } from "./filter.ts";
import { formatAddressCount, formatNumber } from "./format.ts";
import { createColumnOption, createSkipInvalidOption, type ListFlags } from "./lists.ts";
import { createTable, print, printMessage } from "./output.ts";
import { mapWithProgress } from "./progress.ts";
import { describeCounts, setExitCodeByCounts, setExitCodeIfSkipped } from "./views.ts";
import { waitForAddresses } from "./wait.ts";
import { fetchRegistryEntries, warnOfChangedProfile, warnOfUnmatched } from "./warnings.ts";

const MAX_LISTED_ADDRESSES = 20;

const toRow = ({ address, result, reason, run_id }: QueueItem) => [address, result, reason, run_id];

type RecheckFlags = Flags & FilterFlags & ListFlags & { all?: boolean; wait?: boolean };

export const recheck = addFilterOptions(
  createApiCommand(
    "recheck [input...]",
    "Test addresses again, in the run that --run names or else the one of their latest result, and by that run's profile. Inputs are as for submit.",
    ["recheck 203.0.113.5 --wait", "recheck --run 12 --result fail,inconclusive", "recheck delisted.txt"],
  ),
)
  .option("--all", "every address that was ever submitted")
  .addOption(createColumnOption())
  .addOption(createSkipInvalidOption())
  .option("--wait", "wait for their results; exit 1 if one is fail or inconclusive, else 3 if one is skipped")
  .action(async (inputs: string[], flags: RecheckFlags) => {
    const [run] = inputs.filter((input) => /^\d{1,6}$/.test(input) && !existsSync(input));
    if (run) throw new AppError("invalid_input", `To recheck a run: ipvet recheck --run ${run}`);
    const { filter, filters, list, isFiltered, ip } = await selectAddresses(inputs, flags);
    const api = connect(flags);
    await validateFilter(api, filter);
    if (flags.run) await warnOfChangedProfile(api, flags.run);

    // Read before the recheck, after which a result filter no longer matches them.
    const entries = flags.wait || list ? await fetchRegistryEntries(api, filters) : [];
    if (list && !isFiltered && entries.length === 0)
      throw new AppError("not_found", "No address of the list has ever been submitted. Use `ipvet submit`.");
    const reason = isFiltered
      ? `they do not match the filter${flags.run ? ` or are not in run ${flags.run}` : ""}`
      : "they have never been submitted";
    if (list) warnOfUnmatched(list, entries, `Left out, as ${reason}`);

    const responses = ip
      ? [await api.ips.recheck.mutate({ ip })]
      : await mapWithProgress(filters, (filter) =>
          api.registry.recheck.mutate({ ...filter, all: flags.all }),
        );

    const accepted = responses.reduce((sum, response) => sum + response.accepted, 0);
    const already_queued = responses.reduce((sum, response) => sum + response.already_queued, 0);
    if (accepted + already_queued === 0) printMessage("warning: No address matches.");
    const summary = `${formatAddressCount(accepted)} queued again${already_queued ? `; ${formatNumber(already_queued)} already queued` : ""}.`;
    if (!flags.wait) return print(flags, { accepted, already_queued }, summary);

    printMessage(summary);
    const notPassed: QueueItem[] = [];
    const addresses = entries.map(({ address }) => address);
    const onResult = (item: QueueItem) =>
      item.reason !== "passed" && notPassed.length < MAX_LISTED_ADDRESSES && notPassed.push(item);
    const results = await waitForAddresses(api, addresses, { onResult });
    setExitCodeByCounts(results);
    setExitCodeIfSkipped(results.skipped);
    print(
      flags,
      { accepted, already_queued, results },
      describeCounts(results),
      createTable("ADDRESS RESULT REASON RUN", notPassed, toRow),
      notPassed.length === MAX_LISTED_ADDRESSES && "`ipvet export` lists any others.",
    );
    const unretested = notPassed.find(({ reason }) => reason === "failure_not_retested");
    if (unretested)
      printMessage(
        `\`ipvet status ${unretested.address}\` shows the check that it failed earlier, and the run. To repeat it, name that run with --run, and undrain its site if that is drained.`,
      );
  });
