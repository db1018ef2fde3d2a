import { TRPCError } from "@trpc/server";
import type { Logger } from "pino";
import { ZodError } from "zod";
import { AppError, describeIssues } from "../../shared/errors.ts";

/** Bounds the validation message for a list with many invalid entries. */
const MAX_MESSAGE_LENGTH = 2000;

/** The error returned to the client. An unexpected error is only logged: its text may contain data. */
export function toAppError(error: unknown, log: Logger, path: string): AppError {
  const cause = error instanceof TRPCError ? (error.cause ?? error) : error;
  if (cause instanceof AppError) return cause;
  if (error instanceof TRPCError && error.code === "BAD_REQUEST") {
    const message = cause instanceof ZodError ? describeIssues(cause) : error.message;
    return new AppError("invalid_input", message.slice(0, MAX_MESSAGE_LENGTH));
  }
  log.error({ err: cause, path }, "Request handler failed");
  return new AppError("unavailable", "The request failed; see the server log for the cause.");
}
