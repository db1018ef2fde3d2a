#!/usr/bin/env node
/** The `ipvet` command. Large modules (server, list reader, checks) are imported lazily by their actions. */

import { Command } from "commander";
import { prober, validator } from "../agent/commands.ts";
import { EXIT, exitOnUsageError } from "../shared/command-line.ts";
import { AppError, ERROR_STATUS } from "../shared/errors.ts";
import { VERSION } from "../shared/version.ts";
import { token, user } from "./accounts.ts";
import { toCliError } from "./api.ts";
import { createCliCommand, formatExamples, parsePortOption, rejectRepeatedOptions } from "./command.ts";
import { profile, settings } from "./configuration.ts";
import { doctor } from "./doctor.ts";
import { drill } from "./drill.ts";
import { events, hold, notices } from "./events.ts";
import { exportResults } from "./export.ts";
import { fleet } from "./fleet.ts";
import { healing } from "./healing.ts";
import { createColumnOption, createSkipInvalidOption } from "./lists.ts";
import { backup, cleanup, restore } from "./maintenance.ts";
import { handleClosedPipes, printMessage } from "./output.ts";
import { queue } from "./queue.ts";
import { recheck } from "./recheck.ts";
import { runs } from "./runs.ts";
import { status } from "./status.ts";
import { submit } from "./submit.ts";

const program = new Command("ipvet")
  .description("Tests which OpenStack floating IPs can be assigned to customers, and why the others cannot.")
  .version(VERSION)
  .addHelpText(
    "after",
    formatExamples(["demo", "submit 203.0.113.0/24 --wait", "export 1 --format prefixes", "help submit"]),
  )
  .addHelpText(
    "after",
    `
Commands find the server through IPVET_SERVER and IPVET_TOKEN.
Exit status: 0 done, 1 an address is fail or inconclusive or a doctor line is red,
             2 invalid usage or input, 3 operation failed.`,
  )
  .helpCommand(true)
  .exitOverride(exitOnUsageError);

program.commandsGroup("Services:");
program
  .command("demo")
  .description("Run the whole system on a simulated cloud.")
  .option(
    "--port <port>",
    "the console's port (default: 8080, or a free one if that is in use)",
    parsePortOption,
  )
  .option("--once", "finish the first run, print its summary and exit")
  .option("--json", "print one JSON value")
  .addHelpText("after", formatExamples(["demo", "demo --once --json"]))
  .action(async (flags) => (await import("./demo.ts")).runDemoCommand(flags));

program
  .command("serve")
  .description("Run the API, the orchestrator and the console.")
  .option("--config <file>", "the configuration file, in YAML")
  .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
  .option("--port <port>", "the port to listen on (default: 8080)", parsePortOption)
  .option("--data-dir <directory>", "where the SQLite database is kept (default: ipvet-data)")
  .addHelpText("after", formatExamples(["serve", "serve --config /etc/ipvet/ipvet.yaml"]))
  .addHelpText("after", "\nOS_CLOUD names the cloud in clouds.yaml. IPVET_DATABASE_URL chooses PostgreSQL.")
  .action(async (flags) => (await import("./serve.ts")).serve(flags));

program.addCommand(validator).addCommand(prober);

const check = createCliCommand(
  "check [input...]",
  "Run a profile with no server. Server-side checks run on the addresses, and outbound checks from this host; inbound checks are unknown. With no address, only the outbound checks run.",
  ["check 203.0.113.0/28 --profile mail.yaml", "check --profile reach.yaml --json"],
)
  .requiredOption("--profile <file>", "the profile, in YAML or JSON")
  .addOption(createColumnOption())
  .addOption(createSkipInvalidOption())
  .option("--json", "print one JSON value")
  .action(async (inputs, flags) => (await import("./check.ts")).runCheckCommand(inputs, flags));

program.commandsGroup("Addresses:");
for (const cmd of [submit, status, exportResults, recheck, check, runs, queue]) program.addCommand(cmd);

program.commandsGroup("Administration:");
for (const cmd of [doctor, fleet, settings, profile, events, hold, notices, healing, drill, user, token])
  program.addCommand(cmd);
program.addCommand(backup).addCommand(restore).addCommand(cleanup);

rejectRepeatedOptions(program);
handleClosedPipes();
try {
  // If an empty argument counted as absent, `export "$RUN"` would export every run.
  if (process.argv.includes(""))
    throw new AppError("invalid_input", "An argument is empty. Is a shell variable unset?");
  await program.parseAsync();
} catch (error) {
  const { code, message } = toCliError(error);
  printMessage(`error: ${message}`);
  process.exitCode = [400, 404, 413].includes(ERROR_STATUS[code]) ? EXIT.badInput : EXIT.operationFailed;
}
