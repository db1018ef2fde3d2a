/** The address filter flags of the list, export, recheck and delete commands. */
import { type Command, InvalidArgumentError } from "commander";
import type { Client } from "../client/index.ts";
import type { AddressList } from "../shared/address-lists/address-list.ts";
import { PrefixAggregator } from "../shared/address-lists/prefixes.ts";
import { type Filter, prefix } from "../shared/contracts/addresses.ts";
import { name, RESULTS, type Result, reasonCode, result } from "../shared/contracts/common.ts";
import { AppError } from "../shared/errors.ts";
import { fetchAllPages } from "./api.ts";
import { createSchemaParser, ListOption, parseRunId } from "./command.ts";
import { type ListFlags, readInputs, validateList } from "./lists.ts";
import { printMessage } from "./output.ts";

export type FilterFlags = Omit<Filter, "run_id"> & { run?: number };

const RESULT_HELP = `with any of these, comma-separated: ${RESULTS.join(", ")}`;

function parseResults(text: string, previous: Result[] = []): Result[] {
  const { data } = result.array().safeParse(text.split(",").map((part) => part.trim()));
  if (!data) throw new InvalidArgumentError(`It must be one or more of ${RESULTS.join(", ")}.`);
  return [...new Set([...previous, ...data])];
}

export const addFilterOptions = (command: Command): Command =>
  command
    .optionsGroup("Filter:")
    .option("--run <number>", "of this run", parseRunId)
    .addOption(new ListOption("--result <results>", RESULT_HELP).argParser(parseResults))
    .option("--reason <code>", "with this reason, such as self_check_ceiling", createSchemaParser(reasonCode))
    .option("--prefix <prefix>", "within this prefix", createSchemaParser(prefix))
    .option("--validator <id>", "whose self-check failed on this validator", createSchemaParser(name))
    .option("--site <id>", "that failed a check from this site", createSchemaParser(name))
    .optionsGroup("Options:");

const getIds = (agents: { id: string }[]) => agents.map(({ id }) => id);

const KNOWN_VALUES = {
  validator: async (api: Client) =>
    getIds(await fetchAllPages((paging) => api.validators.list.query(paging))),
  site: async (api: Client) => getIds(await fetchAllPages((paging) => api.probers.list.query(paging))),
  reason: async (api: Client, run_id?: number) =>
    (await api.analytics.summary.query({ run_id })).reasons.map(({ reason }) => reason),
};

export function warnOfNoMatch(flag: string, value: string, label: string, known: string[]): void {
  const values = [...new Set(known)].sort().join(", ") || "none";
  printMessage(`warning: Nothing matches --${flag} ${value}. ${label}: ${values}.`);
}

/**
 * Warns about filter values that match nothing. Only an unknown run is an error: history can name a removed
 * validator or site, and an agent may report custom reasons.
 */
export async function validateFilter(api: Client, filter: Filter): Promise<void> {
  const { run_id } = filter;
  if (run_id) await api.runs.get.query({ id: run_id });
  for (const flag of ["validator", "site", "reason"] as const) {
    const value = filter[flag];
    if (!value) continue;
    const known = await KNOWN_VALUES[flag](api, run_id);
    if (known.includes(value)) continue;
    const { count } = await api.registry.count.query({ run_id, [flag]: value });
    if (count === 0) warnOfNoMatch(flag, value, `Known ${flag}s`, known);
  }
}

export function toFilter({ run, result, reason, prefix, validator, site, state }: FilterFlags): Filter {
  const entries = Object.entries({ run_id: run, result, reason, prefix, validator, site, state });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function toPrefixes({ numbers }: AddressList): string[] {
  const aggregator = new PrefixAggregator();
  const prefixes: string[] = [];
  for (const number of numbers.toSorted()) prefixes.push(...aggregator.add(number));
  return [...prefixes, ...aggregator.flush()];
}

/** Returns the filters whose union a command acts on. Selecting every address requires `--all`. */
export async function selectAddresses(inputs: string[], flags: FilterFlags & ListFlags & { all?: boolean }) {
  const filter = toFilter(flags);
  const isFiltered = Object.keys(filter).length > 0;
  if (inputs.length === 0) {
    if (isFiltered || flags.all) return { filter, filters: [filter], list: null, isFiltered, ip: undefined };
    throw new AppError(
      "invalid_input",
      "Name addresses, give a filter such as --result fail, or pass --all.",
    );
  }
  if (filter.prefix || flags.all)
    throw new AppError("invalid_input", "Name addresses, or use --prefix or --all, but not both.");
  const list = await readInputs(inputs, flags);
  validateList(list, flags);
  const filters = toPrefixes(list).map((prefix): Filter => ({ ...filter, prefix }));
  // `ip` is set if exactly one address is named, so that its own route can record the change in its history.
  const ip = list.count === 1 && !isFiltered ? filters[0]?.prefix?.replace("/32", "") : undefined;
  return { filter, filters, list, isFiltered, ip };
}
