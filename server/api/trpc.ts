import { getTRPCErrorShape, initTRPC, TRPCError } from "@trpc/server";
import { z } from "zod";
import { AppError, ERROR_STATUS } from "../../shared/errors.ts";
import { type Access, authorize, type Principal } from "../access/principal.ts";
import type { HealingContext } from "../healing/host.ts";
import type { Tx } from "../state/transaction.ts";
import { toAppError } from "./errors.ts";

/** The per-request context of a procedure. It hides the HTTP layer. */
export interface ApiContext {
  services: HealingContext;
  principal: Principal | null;
  /** Aborts when the server begins to shut down. */
  stopping: AbortSignal;
  /** Sets the session cookie, or clears it. */
  setSession(secret: string | null): void;
  /** Counts a login attempt, and throws when the rate limit is exceeded. */
  limitLoginRate(): Promise<void>;
}

export type Route = `${"GET" | "POST" | "PUT" | "DELETE"} /${string}`;

export interface Meta {
  access: Access;
  /** Where the REST adapter serves it. `{name}` in the path is a field of the input. */
  route?: Route;
  summary?: string;
  /** Its body may be a whole address list. */
  large?: boolean;
}

const TRPC_CODES = {
  400: "BAD_REQUEST",
  401: "UNAUTHORIZED",
  403: "FORBIDDEN",
  404: "NOT_FOUND",
  408: "TIMEOUT",
  409: "CONFLICT",
  413: "PAYLOAD_TOO_LARGE",
  429: "TOO_MANY_REQUESTS",
  503: "SERVICE_UNAVAILABLE",
} as const;

const t = initTRPC
  .context<ApiContext>()
  .meta<Meta>()
  .create({
    isDev: false,
    sse: { ping: { enabled: true, intervalMs: 3000 }, client: { reconnectAfterInactivityMs: 8000 } },
    errorFormatter: ({ shape, error }) => ({
      ...shape,
      data: {
        ...shape.data,
        error_code: error.cause instanceof AppError ? error.cause.code : "invalid_input",
      },
    }),
  });

export const router = t.router;

const toTrpcError = (cause: AppError) =>
  new TRPCError({ code: TRPC_CODES[ERROR_STATUS[cause.code]], message: cause.message, cause });

/** Formats an error raised before any procedure, such as `too_large`, in the shape that tRPC clients parse. */
export const toTrpcErrorShape = (error: AppError): object =>
  getTRPCErrorShape({
    config: t._config,
    error: toTrpcError(error),
    type: "unknown",
    path: undefined,
    input: undefined,
    ctx: undefined,
  });

/** Converts any error from `call` to a TRPCError with an `AppError` cause. */
async function convertErrors<Outcome extends { ok: true } | { ok: false; error: unknown }>(
  { ctx, path }: { ctx: ApiContext; path: string },
  call: () => Promise<Outcome>,
): Promise<Outcome> {
  try {
    const outcome = await call();
    if (outcome.ok) return outcome;
    throw outcome.error;
  } catch (error) {
    throw toTrpcError(toAppError(error, ctx.services.log, path));
  }
}

/** Authorizes every call. A single middleware, because tRPC copies the call three times per middleware. */
const authorizedProcedure = t.procedure.use((call) =>
  convertErrors(call, () => {
    const principal = authorize(call.ctx.principal, call.meta?.access);
    return call.next({ ctx: { principal, actor: principal.actor, ...call.ctx.services } });
  }),
);

/** A procedure that requires `access`. Its `ctx` is the service context plus `principal` and `actor`. */
export const allowRole = (
  access: Exclude<Access, "anyone">,
  route?: Route,
  summary?: string,
  extraMeta?: Pick<Meta, "large">,
) => authorizedProcedure.meta({ access, route, summary, ...extraMeta });

/** Only for logging in. */
export const publicProcedure = t.procedure
  .use((call) => convertErrors(call, call.next))
  .meta({ access: "anyone" });

export const emptyInput = z.strictObject({}).optional();
export const okSchema = z.object({ ok: z.literal(true) });
export const createOk = () => ({ ok: true }) as const;

/** Runs `command` in a transaction, with the caller as the actor in the audit log. */
export const runAsActor = <Args extends unknown[], Value>(
  { writer, actor }: Pick<HealingContext, "writer"> & { actor: string },
  command: (tx: Tx, actor: string, ...args: Args) => Value | Promise<Value>,
  ...args: Args
): Promise<Value> => writer.run((tx) => command(tx, actor, ...args));
