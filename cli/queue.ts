import { Option } from "commander";
import { addressState } from "../shared/contracts/states.ts";
import { AppError } from "../shared/errors.ts";
import { connect, fetchAllPages } from "./api.ts";
import { createApiCommand, createGroup, createLimitOption, type Flags } from "./command.ts";
import { addFilterOptions, type FilterFlags, selectAddresses, toFilter, validateFilter } from "./filter.ts";
import { formatAddressCount, formatNumber } from "./format.ts";
import { createColumnOption, createSkipInvalidOption, type ListFlags } from "./lists.ts";
import { createTable, print, printMessage, printOutcome } from "./output.ts";
import { mapWithProgress } from "./progress.ts";
import { confirm, createYesOption, type YesFlag } from "./prompt.ts";

const createStateOption = () =>
  new Option("--state <state>", "in this state").choices(addressState.options).helpGroup("Filter:");

const list = addFilterOptions(
  createApiCommand("list", "List the queue in address order.", [
    "queue list --state queued",
    "queue list --run 12 --result fail",
  ]),
)
  .addOption(createStateOption())
  .addOption(createLimitOption(100))
  .action(async (flags: Flags & FilterFlags & { limit: number }) => {
    const api = connect(flags);
    const filter = toFilter(flags);
    await validateFilter(api, filter);
    const items = await fetchAllPages((paging) => api.ips.list.query({ ...filter, ...paging }), flags.limit);
    const { count } = await api.registry.count.query({ ...filter, source: "queue" });
    const rows = createTable("ADDRESS RUN STATE RESULT WHY", items, (item) => [
      item.address,
      item.run_id,
      item.state,
      item.result,
      item.reason ?? item.waiting?.explanation ?? (item.validator_id && `On ${item.validator_id}.`),
    ]);
    print(flags, { items, count }, rows);
    if (count === 0) printMessage("No address matches.");
    if (count > items.length)
      printMessage(`These are ${formatNumber(items.length)} of ${formatNumber(count)}. --limit shows more.`);
  });

const front = createApiCommand("front <address>", "Move a waiting address to the front.", [
  "queue front 203.0.113.5",
]).action(async (ip: string, flags: Flags) =>
  printOutcome(flags, await connect(flags).ips.moveToFront.mutate({ ip }), `${ip} is next.`),
);

const remove = addFilterOptions(
  createApiCommand(
    "delete [input...]",
    "Delete addresses from the queue. Their history stays in the registry.",
    ["queue delete 203.0.113.5", "queue delete --state done --yes"],
  ),
)
  .addOption(createStateOption())
  .option("--all", "the whole queue")
  .addOption(createColumnOption())
  .addOption(createSkipInvalidOption())
  .addOption(createYesOption())
  .action(async (inputs: string[], flags: Flags & FilterFlags & ListFlags & YesFlag & { all?: boolean }) => {
    const { filter, filters, ip } = await selectAddresses(inputs, flags);
    const api = connect(flags);
    await validateFilter(api, filter);
    if (!flags.yes) {
      const counts = await mapWithProgress(filters, (filter) =>
        api.registry.count.query({ ...filter, source: "queue" }),
      );
      const total = counts.reduce((sum, { count }) => sum + count, 0);
      if (total === 0) throw new AppError("not_found", "No address in the queue matches.");
      const addressCount = formatAddressCount(total);
      await confirm(flags, `This deletes ${addressCount} from the queue, and ends any test of them.`);
    }

    const responses = ip
      ? [await api.ips.remove.mutate({ ip })]
      : await mapWithProgress(filters, (filter) => api.ips.clear.mutate(filter));
    const deleted = responses.reduce((sum, response) => sum + response.deleted, 0);
    const releasing = responses.reduce((sum, response) => sum + response.releasing, 0);
    const releasingSuffix = releasing ? `; ${formatNumber(releasing)} will be once released` : "";
    printOutcome(flags, { deleted, releasing }, `${formatAddressCount(deleted)} deleted${releasingSuffix}.`);
  });

export const queue = createGroup(
  "queue",
  "List, reorder and delete addresses.",
  ["queue", "queue front 203.0.113.5"],
  [list, front, remove],
);
