import { accessSync, constants, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Option } from "commander";
import { EXIT } from "../shared/command-line.ts";
import { readConnection } from "../shared/connection.ts";
import type { DiscoveredValidator } from "../shared/contracts/fleet.ts";
import { AppError } from "../shared/errors.ts";
import { resolvePackagePath } from "../shared/paths.ts";
import { isLocalHost, parseServerUrl } from "../shared/server-url.ts";
import type { SetupFormat } from "../shared/vm-setup.ts";
import { connect } from "./api.ts";
import { createApiCommand, type Flags } from "./command.ts";
import { readText, toWriteError } from "./files.ts";
import { formatCount } from "./format.ts";
import { createTable, print, printMessage } from "./output.ts";
import { confirm, createYesOption, type YesFlag } from "./prompt.ts";

interface RegisterFlags extends Flags, YesFlag {
  name?: string;
  tag?: string;
  network?: string;
  allSlots?: boolean;
  newTokens?: boolean;
  dryRun?: boolean;
  outputDir?: string;
  format: SetupFormat;
  agentServer?: string;
  caFile?: string;
}

export const register = createApiCommand(
  "register",
  "Register existing VMs by name or tag, and print each one's setup script. It is safe to repeat. The VMs need systemd, curl and Node 20.19 or later.",
  [
    "fleet register --name 'validator-*' --dry-run",
    "fleet register --tag ipvet --output-dir user-data",
    "fleet register --name v7 --new-tokens --yes --format sh | ssh v7 sudo sh",
  ],
)
  .option("--name <pattern>", "the servers' full name, with * and ? as wildcards")
  .option("--tag <tag>", "the servers' tag")
  .option("--network <id|prefix>", "which port to use if a VM has several")
  .option(
    "--all-slots",
    "make every fixed IP a slot; otherwise the first of several is reserved for the connection to the server",
  )
  .option("--new-tokens", "also issue a new token and setup script to validators that are registered already")
  .option("--dry-run", "show what would be registered")
  .option("--output-dir <directory>", "write each setup script to an owner-only file, instead of printing it")
  .addOption(
    new Option("--format <format>", "sh is for a VM that has booted already")
      .choices(["cloud-init", "sh"])
      .default("cloud-init"),
  )
  .option("--agent-server <url>", "the server URL for the VMs (default: the one this command uses)")
  .option("--ca-file <file>", "the private CA of the server's certificate, for the VMs to trust")
  .addOption(createYesOption())
  .action(async (flags: RegisterFlags) => {
    const { name, tag, network, allSlots, newTokens, dryRun, outputDir, format, caFile } = flags;
    if (!name && !tag) throw new AppError("invalid_input", "Select the VMs with --name or --tag.");
    const server = parseServerUrl(flags.agentServer ?? readConnection(flags).server, flags.insecure);
    if (!flags.agentServer && isLocalHost(new URL(server).hostname))
      printMessage(
        `warning: The VMs will call ${server}, which is their own loopback. --agent-server gives them another URL.`,
      );
    if (!caFile && process.env.NODE_EXTRA_CA_CERTS && server.startsWith("https:"))
      printMessage("warning: The VMs will trust only public CAs. For a private one, give --ca-file.");

    // A token is shown only once, so every step that can fail runs before tokens are issued.
    const unit = readText(resolvePackagePath("deploy/systemd/ipvet-validator.service"));
    const vmSetup = await import("../shared/vm-setup.ts");
    const caCertificates = caFile && vmSetup.extractCertificates(readText(caFile));
    if (caFile && !caCertificates)
      throw new AppError("invalid_input", `${caFile} contains no certificate in PEM format.`);
    const renderSetup = vmSetup.createSetupRenderer(server, format, unit, caCertificates);
    if (outputDir && !dryRun) prepareDirectory(outputDir);
    if (newTokens && !dryRun)
      await confirm(flags, "Agents that are running stop until they have their new token.");

    const search = { name, tag, network, all_slots: allSlots, new_tokens: newTokens, dry_run: dryRun };
    const discovered = (await connect(flags).validators.register.mutate(search)).validators;
    const validators = discovered.map((validator) => {
      const setup = validator.token && renderSetup(validator);
      if (!setup || !outputDir) return { ...validator, setup, file: null };
      const file = join(outputDir, vmSetup.getSetupFileName(validator.id, format));
      writeOwnerOnly(file, setup);
      return { ...validator, token: null, setup: null, file };
    });

    const rejected = discovered.filter(({ outcome }) => outcome === "refused");
    if (rejected.length > 0) process.exitCode = EXIT.badInput;
    const listing = createTable(
      "VALIDATOR OUTCOME SLOTS KEPT FILE",
      validators,
      ({ id, outcome, slots, kept_ip, file }) => [id, outcome, slots.join(",") || null, kept_ip, file],
    );
    const setups = validators.map(({ setup }) => setup?.trimEnd());
    print(flags, { validators }, ...(dryRun || outputDir ? [listing] : setups));
    for (const { id, detail } of rejected) printMessage(`${id}: ${detail}`);
    if (!flags.json && setups.filter(Boolean).length > 1)
      printMessage("Each setup script is for the VM named at its start. --output-dir writes separate files.");
    printMessage(formatSummary(discovered, flags));
  });

function formatSummary(discovered: DiscoveredValidator[], { dryRun, newTokens }: RegisterFlags): string {
  const countOutcome = (expected: string) => discovered.filter(({ outcome }) => outcome === expected).length;
  const known = newTokens ? "with a new token" : "known already (--new-tokens reissues their setup scripts)";
  const parts = [
    `${formatCount(countOutcome("new"), "validator")} ${dryRun ? "would be registered" : "registered"}`,
    countOutcome("known") > 0 && `${countOutcome("known")} ${known}`,
    countOutcome("refused") > 0 && `${countOutcome("refused")} refused`,
  ];
  return `${parts.filter(Boolean).join(", ")}.`;
}

function prepareDirectory(directory: string): void {
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    accessSync(directory, constants.W_OK);
  } catch (error) {
    throw toWriteError(directory, error);
  }
}

/** Removes an existing file first, because it would keep its mode. */
function writeOwnerOnly(path: string, text: string): void {
  try {
    rmSync(path, { force: true });
    writeFileSync(path, text, { mode: 0o600, flag: "wx" });
  } catch (error) {
    const { message } = toWriteError(path, error);
    throw new AppError("unavailable", `${message} Fix that, and repeat with --new-tokens.`);
  }
}
