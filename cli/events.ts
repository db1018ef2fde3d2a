/** The commands for events, the hold and notices. */
import type { Client } from "../client/index.ts";
import { address, reasonCode } from "../shared/contracts/common.ts";
import { connect, fetchAllPages } from "./api.ts";
import {
  createApiCommand,
  createGroup,
  createLimitOption,
  createSchemaParser,
  type Flags,
} from "./command.ts";
import { warnOfNoMatch } from "./filter.ts";
import { formatCount, formatFields, formatTimestamp } from "./format.ts";
import { type Block, createTable, print, printOutcome } from "./output.ts";
import { describeHold } from "./views.ts";

const EVENT_SAMPLE_SIZE = 1000;

type EventFilter = { address?: string; type?: string; audit?: boolean };

const fetchLatestEvents = (api: Client, { address, type, audit }: EventFilter, limit: number) =>
  fetchAllPages((paging) => api.events.list.query({ address, type, audit, order: "desc", ...paging }), limit);

async function warnIfUnknownType(api: Client, type: string): Promise<void> {
  if ((await api.events.list.query({ type, limit: 1 })).items.length > 0) return;
  const types = (await fetchLatestEvents(api, {}, EVENT_SAMPLE_SIZE)).map((event) => event.type);
  warnOfNoMatch("type", type, "Types of recent events", types);
}

export const events = createApiCommand("events", "Show the latest events, oldest first.", [
  "events --address 203.0.113.5",
  "events --audit --limit 200",
])
  .option("--address <address>", "of this address", createSchemaParser(address))
  .option("--type <type>", "of this type, such as validator_excluded", createSchemaParser(reasonCode))
  .option("--audit", "only the changes that users and tokens made")
  .addOption(createLimitOption(50))
  .action(async (flags: Flags & EventFilter & { limit: number }) => {
    const api = connect(flags);
    const latest = (await fetchLatestEvents(api, flags, flags.limit)).reverse();
    if (flags.type && latest.length === 0) await warnIfUnknownType(api, flags.type);
    const rows = createTable("AT TYPE ADDRESS ACTOR DETAIL", latest, (event) => [
      formatTimestamp(event.at),
      event.type,
      event.address,
      event.actor,
      formatFields(event.payload),
    ]);
    print(flags, latest, rows || "No event matches.");
  });

const showHold = createApiCommand("show", "Show the hold, if there is one.", ["hold show"]).action(
  async (flags: Flags) => {
    const { hold, doubts } = await connect(flags).status.get.query();
    const next = hold ? `\nNext test: ${formatTimestamp(hold.next_test_at)}.` : "";
    print(flags, hold, (describeHold({ hold, doubts }) ?? "The queue is not on hold.") + next);
  },
);

const liftHold = createApiCommand("lift", "Lift the hold. If the fault persists, the hold is set again.", [
  "hold lift",
]).action(async (flags: Flags) =>
  printOutcome(flags, await connect(flags).status.liftHold.mutate(), "The hold is lifted."),
);

export const hold = createGroup(
  "hold",
  "Show or lift the hold that a shared fault places on the queue.",
  ["hold", "hold lift"],
  [showHold, liftHold],
);

/** The columns come from the evidence, because they differ by notice kind. */
function formatEvidenceTable(records: Record<string, unknown>[]): Block {
  const names = [...new Set(records.flatMap(Object.keys))];
  const formatCell = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  return createTable(names.join(" ").toUpperCase(), records, (record) =>
    names.map((name) => [record[name] ?? []].flat().map(formatCell).join(",") || null),
  );
}

const listNotices = createApiCommand("list", "List notices with their evidence.", [
  "notices list --json",
]).action(async (flags: Flags) => {
  const { notices } = await connect(flags).status.get.query();
  const blocks = notices.flatMap(({ id, count: occurrences, last_at, explanation, evidence }) => [
    `${id}: ${formatCount(occurrences, "time")}, last at ${formatTimestamp(last_at)}.\n${explanation}${occurrences > evidence.length ? ` The last ${evidence.length} cases:` : ""}`,
    formatEvidenceTable(evidence),
  ]);
  print(flags, notices, ...blocks, notices.length === 0 && "There is no notice.");
});

const dismissNotice = createApiCommand(
  "dismiss <id>",
  "Dismiss a notice. It is raised again if its cause recurs.",
  ["notices dismiss validator_self_check:v7"],
).action(async (id: string, flags: Flags) => {
  const response = await connect(flags).status.dismissNotice.mutate({ id });
  printOutcome(flags, response, "The notice is dismissed.");
});

export const notices = createGroup(
  "notices",
  "Show or dismiss notices about validators and checks.",
  ["notices", "notices dismiss validator_self_check:v7"],
  [listNotices, dismissNotice],
);
