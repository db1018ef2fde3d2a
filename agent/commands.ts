import { Command, InvalidArgumentError } from "commander";
import { EXIT, exitOnUsageError } from "../shared/command-line.ts";
import { type ConnectionFlags, readConnection } from "../shared/connection.ts";
import { AppError, toErrorMessage } from "../shared/errors.ts";
import type { AgentOptions } from "./options.ts";

function createAgentCommand(name: string, description: string, examples: string[]): Command {
  return new Command(name)
    .description(description)
    .option("--server <url>", "the ipvet server (default: $IPVET_SERVER)")
    .option(
      "--token-file <file>",
      "a file that holds this agent's token (default: the token in $IPVET_TOKEN)",
    )
    .option("--insecure", "allow plain HTTP to a server that is not on this host")
    .addHelpText(
      "after",
      `\nExamples:\n${examples.map((line) => `  ${line}`).join("\n")}\n
To trust a private certificate authority, set NODE_EXTRA_CA_CERTS to its PEM file.
Exit status: 0 stopped by a signal, 2 usage error, 3 fatal error, such as a rejected token.`,
    )
    .exitOverride(exitOnUsageError);
}

type RunAgent = (options: AgentOptions) => Promise<void>;

async function runUntilSignal(flags: ConnectionFlags, run: RunAgent): Promise<void> {
  // A log on a full disk must not end the agent.
  process.stderr.on("error", () => {});
  const controller = new AbortController();
  const stop = () => controller.abort();
  process.once("SIGTERM", stop).once("SIGINT", stop);
  const log = (await import("../shared/log.ts")).createLog();
  try {
    await run({ ...readConnection(flags), log, signal: controller.signal });
    log.info({}, "stopped");
  } catch (error) {
    process.stderr.write(`error: ${toErrorMessage(error)}\n`);
    process.exitCode =
      error instanceof AppError && error.code === "invalid_input" ? EXIT.badInput : EXIT.operationFailed;
  } finally {
    process.off("SIGTERM", stop).off("SIGINT", stop);
  }
}

function parsePort(text: string): number {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("It must be a port from 1 to 65535.");
  return Number(text);
}

export const validator = createAgentCommand(
  "validator",
  "Check addresses from inside the cloud. Run it on each validator VM.",
  [
    "ipvet validator --server https://ipvet.example.org --token-file /etc/ipvet/token",
    "IPVET_SERVER=http://192.0.2.10:8080 IPVET_TOKEN=... ipvet validator --insecure",
  ],
).action((flags: ConnectionFlags) =>
  runUntilSignal(flags, async (options) => (await import("./validator.ts")).runValidator(options)),
);

export const prober = createAgentCommand(
  "prober",
  "Check addresses from outside the cloud, and optionally serve an echo.",
  [
    "ipvet prober --server https://ipvet.example.org --token-file /etc/ipvet/token",
    "ipvet prober --echo-port 8081    # then add http://THIS_HOST:8081/ to the setting echo_urls",
  ],
)
  .option("--echo-port <port>", "also serve an HTTP echo of the source address on this port", parsePort)
  .option("--echo-host <address>", "the address that the echo listens on", "0.0.0.0")
  .action(({ echoPort, echoHost, ...flags }: ConnectionFlags & { echoPort?: number; echoHost: string }) =>
    runUntilSignal(flags, async (options) =>
      (await import("./prober.ts")).runProber({ ...options, echoPort, echoHost }),
    ),
  );
