/** Access keys in a check's options, which only the host that runs the check may see. */
import { AppError } from "../errors.ts";

export const MASK = "***";

/** Masks `keys` in text from a remote host. Keys contain only letters, digits and dashes. */
export const maskKeys = (text: string, keys: string[]): string =>
  keys.length > 0
    ? text.replace(new RegExp(keys.toSorted((a, b) => b.length - a.length).join("|"), "gi"), MASK)
    : text;

/** A stored key is reused only for the same target, so that an edit cannot send it to another server. */
export const createKeyRequiredError = (path: string, target: string) =>
  new AppError(
    "invalid_input",
    `${path}: type the key in place of ${MASK}. A stored key is kept only while the check's id, ${target} stay the same.`,
  );
