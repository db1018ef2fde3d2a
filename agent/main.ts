/** The entry of the one-file agent. It is built as CommonJS, so it has no top-level await. */

import { Command } from "commander";
import { exitOnUsageError } from "../shared/command-line.ts";
import { VERSION } from "../shared/version.ts";
import { prober, validator } from "./commands.ts";

void new Command("ipvet-agent")
  .description("The validator and prober of ipvet, in one file.")
  .version(VERSION)
  .addCommand(validator)
  .addCommand(prober)
  .exitOverride(exitOnUsageError)
  .parseAsync();
