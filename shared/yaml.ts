import { LineCounter, parseDocument } from "yaml";
import type { z } from "zod";
import { AppError, describeIssues } from "./errors.ts";

const ADVICE = "Check the indentation, and put values with special characters in single quotes.";
/** The parser needs seconds and half a gigabyte for a megabyte of tiny items. */
const MAX_ITEMS = 30_000;

/**
 * Parses YAML or JSON. `label` names the file in errors. The library's messages are dropped, since they may
 * quote a secret. With `asText`, a value such as 007 or 1e3 stays a string.
 */
export function parseYaml(text: string, label: string, { asText = false } = {}): unknown {
  if (text.split(/\r\n?|[\n,[{]/, MAX_ITEMS + 1).length > MAX_ITEMS) {
    const message = `${label} has more than ${MAX_ITEMS.toLocaleString("en")} lines and items.`;
    throw new AppError("too_large", message);
  }
  const advice = text.includes("\u00a0")
    ? "It contains no-break spaces; replace them with regular spaces."
    : ADVICE;
  const createError = (cause: string) =>
    new AppError("invalid_input", `${label} is not valid YAML or JSON${cause}. ${advice}`);

  const lineCounter = new LineCounter();
  // YAML treats a lone CR as a line break. The library does not, and would parse the file as one comment.
  const document = parseDocument(text.replace(/\r\n?/g, "\n"), {
    ...(asText && { schema: "failsafe", customTags: ["null"] }),
    lineCounter,
    merge: true,
    logLevel: "error",
  });
  // A value that starts with ! causes only a warning, and would be parsed as empty.
  const [firstError] = [...document.errors, ...document.warnings];
  if (firstError) {
    const { line } = lineCounter.linePos(firstError.pos[0]);
    throw createError(` at line ${line}: ${firstError.code.toLowerCase().replaceAll("_", " ")}`);
  }
  try {
    return document.toJS();
  } catch {
    throw createError(": a value that starts with * or follows << is not a usable alias");
  }
}

/** Parses and validates a user-written file. `expectedFields` is for the error if it is not an object. */
export function parseYamlObject<Value>(
  text: string,
  schema: z.ZodType<Value>,
  noun: string,
  expectedFields: string,
): Value {
  const document = parseYaml(text, `The ${noun}`);
  if (typeof document !== "object" || document === null || Array.isArray(document)) {
    const message = `A ${noun} is a YAML or JSON object with ${expectedFields}, in UTF-8.`;
    throw new AppError("invalid_input", message);
  }
  const { data, error } = schema.safeParse(document);
  if (error) throw new AppError("invalid_input", describeIssues(error));
  return data;
}
