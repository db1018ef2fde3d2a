/** Reads address lists from command arguments: files, standard input and inline entries. */
import { existsSync } from "node:fs";
import { Option } from "commander";
import type { AddressList } from "../shared/address-lists/address-list.ts";
import { MAX_LIST_BYTES } from "../shared/contracts/limits.ts";
import { REJECTED_EXCLUSION, type Rejection } from "../shared/contracts/rejections.ts";
import { AppError } from "../shared/errors.ts";
import { getInputName, readInput, withFileName } from "./files.ts";
import { formatCount, formatNumber } from "./format.ts";
import { printMessage } from "./output.ts";

export interface ListFlags {
  column?: string;
  skipInvalid?: boolean;
}

export interface Inputs extends AddressList {
  /** `file` is null for an inline entry; `line` is then its argument number. */
  rejected: (Rejection & { file: string | null })[];
  files: Pick<AddressList, "format" | "column" | "count">[];
}

const MAX_PRINTED_REJECTIONS = 20;

export const createColumnOption = () =>
  new Option("--column <header>", "the address column of a table, by header or number");
export const createSkipInvalidOption = () =>
  new Option("--skip-invalid", "continue without the entries that are rejected");

/** Any other input is a file name, so that --skip-invalid cannot skip a mistyped one. */
const isEntry = (input: string) =>
  input !== "-" && /^(!?\d[\d\s.,;/!–-]*|[\da-f]*:[\da-f:./]+)$/i.test(input) && !existsSync(input);

/** The exclusions in `inputs` also apply to `extraEntries`. */
export async function readInputs(
  inputs: string[],
  { column }: ListFlags,
  extraEntries: string[] = [],
): Promise<Inputs> {
  const { mergeLists, readList, readTexts } = await import("../shared/address-lists/read.ts");
  if (inputs.indexOf("-") !== inputs.lastIndexOf("-"))
    throw new AppError("invalid_input", "Standard input can be read only once.");

  const lists: AddressList[] = [];
  const rejected: Inputs["rejected"] = [];
  const files: (Inputs["files"][number] & { file: string })[] = [];
  for (const [index, input] of inputs.entries()) {
    if (isEntry(input)) {
      const list = await readTexts([input]);
      lists.push(list);
      rejected.push(...list.rejected.map((rejection) => ({ ...rejection, line: index + 1, file: null })));
      continue;
    }
    const bytes = await readInput(input, MAX_LIST_BYTES);
    const list = await withFileName(input, () => readList(bytes, { column }));
    lists.push(list);
    rejected.push(...list.rejected.map((rejection) => ({ ...rejection, file: input })));
    files.push({ file: input, format: list.format, column: list.column, count: list.count });
    if (list.column !== null) printMessage(`${getInputName(input)}: read the column "${list.column}".`);
  }
  if (extraEntries.length > 0) lists.push(await readTexts(extraEntries));
  const [firstList] = lists;
  return { ...(firstList && lists.length === 1 ? firstList : await mergeLists(lists)), rejected, files };
}

/** Prints the rejected entries, and throws if the list is unusable. */
export function validateList(list: Inputs, { skipInvalid }: ListFlags): void {
  const printed = list.rejected.slice(0, MAX_PRINTED_REJECTIONS);
  for (const { file, line, text, reason } of printed) {
    const location = file === null ? `argument ${line}` : `${getInputName(file)}, line ${line}`;
    printMessage(`${location}: ${JSON.stringify(text)}: ${reason}`);
  }
  if (list.rejected_count > printed.length)
    printMessage(`… and ${formatNumber(list.rejected_count - printed.length)} more.`);

  if (list.rejected_exclusions > 0) throw new AppError("invalid_input", REJECTED_EXCLUSION.en);
  const rejected = formatCount(list.rejected_count, "entry is", "entries are");
  if (list.rejected_count > 0 && !skipInvalid)
    throw new AppError("invalid_input", `${rejected} rejected. Correct the list, or pass --skip-invalid.`);
  if (list.rejected_count > 0) printMessage(`${rejected} rejected and skipped.`);
  if (list.count === 0) throw new AppError("invalid_input", "The list contains no address.");
}
