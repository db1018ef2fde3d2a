/** Helpers that declare commands and options. */
import { Command, InvalidArgumentError, Option } from "commander";
import type { z } from "zod";
import { createIntegerParser, exitOnUsageError } from "../shared/command-line.ts";
import type { ConnectionFlags } from "../shared/connection.ts";
import { AppError, describeIssues } from "../shared/errors.ts";

/** The audit log's actor for commands that open the database directly. */
export const LOCAL_ACTOR = "command line";

export interface Flags extends ConnectionFlags {
  json?: boolean;
}

/** Each of `lines` is a command line without the leading `ipvet`. */
export const formatExamples = (lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ipvet ${line}`).join("\n")}`;

/** `usage` is the name with its arguments, as in `pause <run>`. */
export function createCliCommand(usage: string, description: string, exampleLines: string[]): Command {
  const [name, ...parameters] = usage.split(" ");
  const created = new Command(name)
    .description(description)
    .summary(description.replace(/\.\s.*/s, "."))
    .addHelpText("after", formatExamples(exampleLines))
    .exitOverride(exitOnUsageError);
  for (const parameter of parameters) created.argument(parameter);
  return created;
}

const createConnectionOption = (flags: string, description: string) =>
  new Option(flags, description).helpGroup("Connection:");

/** A command that calls the server. */
export const createApiCommand = (usage: string, description: string, exampleLines: string[]): Command =>
  createCliCommand(usage, description, exampleLines)
    .option("--json", "print one JSON value")
    .addOption(createConnectionOption("--server <url>", "the ipvet server (default: $IPVET_SERVER)"))
    .addOption(
      createConnectionOption("--token-file <file>", "a file with an API token (default: $IPVET_TOKEN)"),
    )
    .addOption(createConnectionOption("--insecure", "allow plain HTTP to a server that is not on this host"));

/** The first of `commands` is the default subcommand. */
export function createGroup(name: string, summary: string, examples: string[], commands: Command[]): Command {
  const created = createCliCommand(name, summary, examples);
  for (const [index, subcommand] of commands.entries())
    created.addCommand(subcommand, { isDefault: index === 0 });
  // Commander would report a mistyped subcommand as an excess argument of the default one.
  return created.hook("preSubcommand", ({ args: [argument] }) => {
    const names = commands.map((subcommand) => subcommand.name());
    if (argument && !argument.startsWith("-") && !names.includes(argument))
      created.error(`error: ${name} has no command ${argument}. It has ${names.join(", ")}.`);
  });
}

/** An option whose values accumulate when it is repeated. */
export class ListOption extends Option {}

/** Rejects a repeated option, of which Commander would silently keep the last value. */
export function rejectRepeatedOptions(command: Command): void {
  for (const option of command.options) {
    if (!option.required || option.variadic || option instanceof ListOption) continue;
    let useCount = 0;
    command.on(`option:${option.name()}`, () => {
      if (++useCount > 1) command.error(`error: ${option.long} may be given only once.`);
    });
  }
  command.commands.forEach(rejectRepeatedOptions);
}

/** Creates an option parser from the schema that the server validates with. */
export const createSchemaParser =
  <Value>(schema: z.ZodType<Value>, convert: (text: string) => unknown = String) =>
  (text: string): Value => {
    const { data, error } = schema.safeParse(convert(text));
    if (error) throw new InvalidArgumentError(`It ${describeIssues(error)}.`);
    return data;
  };

export const parsePortOption = createIntegerParser(0, 65_535);

/** Creates a parser for a numeric id. `subject`, such as "A run", starts the error message. */
export const createIdParser =
  (subject: string) =>
  (text: string): number => {
    if (!/^[1-9]\d{0,8}$/.test(text))
      throw new InvalidArgumentError(`${subject} is named by its number, such as 12.`);
    return Number(text);
  };

export const parseRunId = createIdParser("A run");

export const createLimitOption = (defaultLimit: number) =>
  new Option("--limit <count>", "show at most this many")
    .argParser(createIntegerParser(1, 1_000_000))
    .default(defaultLimit);

export function validateInput<Value>(schema: z.ZodType<Value>, value: unknown): Value {
  const { data, error } = schema.safeParse(value);
  if (error) throw new AppError("invalid_input", describeIssues(error));
  return data;
}
