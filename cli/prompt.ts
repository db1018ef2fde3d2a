/** Interactive prompts. */
import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { Option } from "commander";
import { AppError } from "../shared/errors.ts";
import { decodeText, readInput } from "./files.ts";

export interface YesFlag {
  yes?: boolean;
}

export const createYesOption = () => new Option("-y, --yes", "skip the confirmation prompt");

const createCancelError = () => new AppError("invalid_input", "Nothing was changed.");

async function promptUser(question: string, { hidden = false } = {}): Promise<string> {
  const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const terminal = createInterface({ input: process.stdin, output, terminal: true, historySize: 0 });
  if (hidden) process.stderr.write(question);
  let response: string | undefined;
  try {
    // Ctrl-C and Ctrl-D close the interface.
    response = await new Promise<string>((resolve, reject) => {
      terminal.once("close", () => reject(createCancelError()));
      terminal.question(question).then(resolve, () => reject(createCancelError()));
    });
    return response;
  } finally {
    terminal.close();
    if (hidden || response === undefined) process.stderr.write("\n");
  }
}

/** `consequence` describes the destructive effect. */
export async function confirm({ yes }: YesFlag, consequence: string): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) throw new AppError("invalid_input", `${consequence} Pass --yes to continue.`);
  if (!/^y(es)?$/i.test((await promptUser(`${consequence} Continue? [y/N] `)).trim()))
    throw createCancelError();
}

/** Reads from a prompt or standard input, because an argument would show in `ps` and the shell history. */
export async function readPassword(): Promise<string> {
  if (!process.stdin.isTTY) {
    const password = decodeText(await readInput("-", 2 ** 20)).replace(/\r?\n$/, "");
    if (!password || password.includes("\n"))
      throw new AppError("invalid_input", "Standard input must contain one line: the password.");
    return password;
  }
  const password = await promptUser("Password: ", { hidden: true });
  if (password !== (await promptUser("Again: ", { hidden: true })))
    throw new AppError("invalid_input", "The two passwords differ.");
  return password;
}
