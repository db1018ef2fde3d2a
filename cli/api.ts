/** Connects to the server and maps its failures to `AppError`. */
import { isTRPCClientError } from "@trpc/client";
import { InvalidArgumentError } from "commander";
import { type AppRouter, type Client, createClient } from "../client/index.ts";
import { type ConnectionFlags, readConnection } from "../shared/connection.ts";
import { AppError, toErrorMessage } from "../shared/errors.ts";

export const API_PAGE_SIZE = 1000;

export const connect = (flags: ConnectionFlags): Client => createClient(readConnection(flags));

/** Returns the innermost cause's message, such as "connection refused". */
export function getRootCause(error: unknown): string {
  if (error instanceof AggregateError) return getRootCause(error.errors[0]);
  return error instanceof Error && error.cause ? getRootCause(error.cause) : toErrorMessage(error);
}

export function createNoResponseError(error: unknown): AppError {
  const cause = getRootCause(error);
  const remedy = /certificate/i.test(cause)
    ? "To trust a private CA, set NODE_EXTRA_CA_CERTS to its PEM file."
    : "Check IPVET_SERVER or --server, and that `ipvet serve` is running there.";
  return new AppError("unavailable", `No response from the server: ${cause}. ${remedy}`);
}

export function toCliError(error: unknown): AppError {
  if (error instanceof AppError) return error;
  if (error instanceof InvalidArgumentError) return new AppError("invalid_input", error.message);
  if (!isTRPCClientError<AppRouter>(error)) return new AppError("unavailable", toErrorMessage(error));

  const code = error.data?.error_code;
  if (code === "unauthorized")
    return new AppError(code, "The server does not accept this token. `ipvet token create` creates one.");
  if (typeof code === "string") return new AppError(code, error.message);
  if (error.cause instanceof SyntaxError) return createNoResponseError("the response body is not JSON");
  const { response } = error.meta ?? {};
  const cause = response instanceof Response ? `status ${response.status}, not from ipvet's API` : error;
  return createNoResponseError(cause);
}

export function ignoreNotFound(error: unknown): null {
  if (toCliError(error).code === "not_found") return null;
  throw error;
}

type Paging = { limit: number; cursor: string | null };

/** Returns the items of all pages, up to `maxCount`. */
export async function fetchAllPages<Item>(
  fetchPage: (paging: Paging) => Promise<{ items: Item[]; next_cursor: string | null }>,
  maxCount = Number.POSITIVE_INFINITY,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | null = null;
  do {
    const page = await fetchPage({ limit: Math.min(API_PAGE_SIZE, maxCount - items.length), cursor });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor !== null && items.length < maxCount);
  return items;
}
