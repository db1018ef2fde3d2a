/** Helpers shared by the `ipvet` CLI, the single-file agent and the lab's programs. */
import { type CommanderError, InvalidArgumentError } from "commander";

export const EXIT = { success: 0, addressFailed: 1, badInput: 2, operationFailed: 3 } as const;

/** Commander exits with 1 on a usage error, but in ipvet 1 means that an address failed. */
export function exitOnUsageError(error: CommanderError): never {
  process.exit(error.exitCode === 0 ? EXIT.success : EXIT.badInput);
}

/** Returns a parser for a flag's value. */
export const createIntegerParser =
  (min: number, max: number) =>
  (text: string): number => {
    if (!/^\d+$/.test(text) || Number(text) < min || Number(text) > max)
      throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
    return Number(text);
  };
