import { createWriteStream, existsSync, realpathSync, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { extname } from "node:path";
import { pipeline } from "node:stream/promises";
import { Option } from "commander";
import { readConnection } from "../shared/connection.ts";
import type { Filter } from "../shared/contracts/addresses.ts";
import * as limits from "../shared/contracts/limits.ts";
import { AppError } from "../shared/errors.ts";
import { connect, createNoResponseError, getRootCause } from "./api.ts";
import { createApiCommand, type Flags, parseRunId } from "./command.ts";
import { toWriteError } from "./files.ts";
import { addFilterOptions, type FilterFlags, toFilter, validateFilter } from "./filter.ts";
import { formatNumber } from "./format.ts";
import { print, printMessage, toPrintable } from "./output.ts";
import { printClearance, warnOfCaveats } from "./warnings.ts";

type ExportFormat = limits.ExportFormat;

interface ExportFlags extends Flags, FilterFlags {
  format?: ExportFormat;
  output?: string;
  all?: boolean;
  safe?: boolean;
}

const FORMAT_HELP = "(default: by the name of the output, or csv)";
const FORMAT_BY_EXTENSION: Record<string, ExportFormat> = {
  ".csv": "csv",
  ".txt": "addresses",
  ".xlsx": "xlsx",
  ".json": "json",
  ".html": "html",
};

export const exportResults = addFilterOptions(
  createApiCommand(
    "export [run]",
    "Write the results of a run, or the latest of every address. The formats addresses and prefixes contain only passing addresses (pass and partial) unless --result, --reason or --all is given.",
    [
      "export 12 --safe --format prefixes > passing.txt",
      "export 12 --output report.html",
      "export --result fail,inconclusive --prefix 203.0.113.0/24 --format csv",
    ],
  ),
)
  .addOption(new Option("--format <format>", FORMAT_HELP).choices(limits.EXPORT_FORMATS))
  .option("-o, --output <file>", "write or replace this file, once the export is complete")
  .option("--all", "in addresses and prefixes, also include addresses that did not pass")
  .addOption(
    new Option(
      "--safe",
      "only addresses that can be assigned now: passing, free in the cloud, and named in no warning (a report keeps its failures)",
    ).conflicts("all"),
  )
  .action(async (run: string | undefined, flags: ExportFlags) => {
    if (run && flags.run) throw new AppError("invalid_input", "Name the run once: by itself, or with --run.");
    const filter = toFilter({ ...flags, ...(run && { run: parseRunId(run) }) });
    const output = flags.output === "-" ? undefined : flags.output;
    const format = resolveFormat(flags, output);
    const effective = limits.applyDefaultExportFilter(filter, format, flags.all);

    const api = connect(flags);
    await validateFilter(api, filter);
    if (effective !== filter && !flags.safe) {
      const fetchCount = async (input: Filter) => formatNumber((await api.registry.count.query(input)).count);
      const [total, passing] = await Promise.all([filter, effective].map(fetchCount));
      printMessage(`Passing addresses only: ${passing} of ${total}. --all or --result includes others.`);
    }
    if (!flags.safe) await warnOfCaveats(api, effective);

    const response = await downloadExport(flags, { ...effective, format, safe: !!flags.safe });
    if (flags.safe) printClearance(JSON.parse(response.headers.get(limits.CLEARANCE_HEADER) ?? ""));
    const body = readChunks(response);
    if (!output)
      return pipeline(process.stdout.isTTY ? sanitizeChunks(body) : body, process.stdout, { end: false });
    const isReplacing = existsSync(output) && statSync(output).isFile();
    await writeAtomically(output, body);
    print(flags, { file: output, format });
    printMessage(`${isReplacing ? "Replaced" : "Wrote"} ${output}.`);
  });

function resolveFormat({ format, json }: ExportFlags, output: string | undefined): ExportFormat {
  if (output) {
    const effective = format ?? FORMAT_BY_EXTENSION[extname(output).toLowerCase() || ".csv"];
    if (effective) return effective;
    const extensions = Object.keys(FORMAT_BY_EXTENSION).join(", ");
    throw new AppError("invalid_input", `Give --format, or a name that ends in one of ${extensions}.`);
  }
  if (json && format && format !== "json")
    throw new AppError(
      "invalid_input",
      `--json and --format ${format} cannot share standard output. Add --output.`,
    );
  if (format === "xlsx" && process.stdout.isTTY)
    throw new AppError("invalid_input", "A workbook needs --output FILE.");
  return format ?? (json ? "json" : "csv");
}

async function downloadExport(flags: Flags, filter: Filter & { format: ExportFormat; safe: boolean }) {
  const { server, token } = readConnection(flags);
  const query = new URLSearchParams({ all: "true" });
  for (const [name, values] of Object.entries(filter))
    for (const value of [values].flat()) query.append(name, String(value));
  const response = await fetch(`${server}/admin/export?${query}`, {
    headers: { authorization: `Bearer ${token}` },
    redirect: "error",
  }).catch((error) => Promise.reject(createNoResponseError(error)));

  // A proxy's login page also has status 200.
  if (!response.ok || !response.headers.has("content-disposition")) {
    const { error } = ((await response.json().catch(() => null)) ?? {}) as { error?: AppError };
    throw error?.code
      ? new AppError(error.code, error.message)
      : createNoResponseError(`status ${response.status}, not from ipvet's API`);
  }
  return response;
}

async function* readChunks({ body }: Response): AsyncGenerator<Uint8Array> {
  try {
    yield* body ?? [];
  } catch (error) {
    const message = `The export was interrupted and is incomplete: ${getRootCause(error)}.`;
    throw new AppError("unavailable", message);
  }
}

async function* sanitizeChunks(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of chunks) yield toPrintable(decoder.decode(chunk, { stream: true }));
}

/** Writes a temporary file and renames it. A device or a pipe is written directly. */
async function writeAtomically(path: string, body: AsyncIterable<Uint8Array>): Promise<void> {
  const isSpecialFile = existsSync(path) && !statSync(path).isFile();
  const target = existsSync(path) && !isSpecialFile ? realpathSync(path) : path;
  const temporaryPath = `${target}.${process.pid}.part`;
  try {
    await pipeline(body, createWriteStream(isSpecialFile ? path : temporaryPath));
    if (!isSpecialFile) await rename(temporaryPath, target);
  } catch (error) {
    await rm(temporaryPath, { force: true }).catch(() => {});
    throw toWriteError(path, error);
  }
}
