import cookie from "@fastify/cookie";
import rateLimit from "@fastify/rate-limit";
import { callTRPCProcedure } from "@trpc/server";
import { fastifyRequestHandler } from "@trpc/server/adapters/fastify";
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import Fastify from "fastify";
import { AppError, ERROR_STATUS } from "../../shared/errors.ts";
import { createAuthenticator } from "../access/principal.ts";
import type { HealingContext } from "../healing/host.ts";
import type { Metrics } from "../metrics/metrics.ts";
import { type AuthHook, createAuthHook } from "./auth-hook.ts";
import { createBodyParsers, isBatch } from "./bodies.ts";
import { serveConsole } from "./console.ts";
import { serveDownloads, serveMetrics } from "./downloads.ts";
import { toAppError } from "./errors.ts";
import { procedures } from "./procedures.ts";
import { buildProcedureInput, createFieldCoercer, serveRest } from "./rest.ts";
import { appRouter } from "./router.ts";
import { toTrpcErrorShape } from "./trpc.ts";

export interface HttpOptions {
  adminToken?: string | undefined;
  tls?: { cert: Buffer; key: Buffer } | undefined;
  /** Proxies whose X-Forwarded-* headers are trusted. */
  trustedProxies?: string[] | undefined;
  /** Overrides the directory of the built console. */
  consoleDirectory?: string | undefined;
  metrics?: Metrics | undefined;
}

const MAX_BATCH_SIZE = 50;

export async function createHttpServer(context: HealingContext, options: HttpOptions, stopping: AbortSignal) {
  const sendError = (error: FastifyError | AppError, request: FastifyRequest, reply: FastifyReply) => {
    const appError =
      convertFastifyError(error) ?? toAppError(error, context.log, request.routeOptions.url ?? "");
    const { code, message } = appError;
    const shape = request.url.startsWith("/trpc/") ? toTrpcErrorShape(appError) : { code, message };
    // The remaining body is not read, so the connection cannot be reused.
    if (code === "upload_too_slow") void reply.header("connection", "close");
    void reply.code(ERROR_STATUS[code]).send({ error: shape });
  };
  const app = Fastify({
    ...(options.tls && { https: options.tls }),
    trustProxy: options.trustedProxies?.length ? options.trustedProxies : false,
    requestTimeout: 300_000,
    // A batch of tRPC calls has all their names in its path.
    routerOptions: { maxParamLength: 2000 },
    frameworkErrors: sendError,
  }) as FastifyInstance;
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(({ method, url }) => {
    throw new AppError("not_found", `There is no route ${method} ${url.split("?")[0]}.`);
  });

  await app.register(cookie, { hook: false });
  await app.register(rateLimit, { global: false });
  const authHook = createAuthHook(app, context, createAuthenticator(context, options.adminToken), stopping);

  app.get("/healthz", () => ({ ok: true }));
  app.get("/readyz", () => context.writer.run(() => ({ ok: true })));
  const bodyParsers = createBodyParsers(app, context.clock);
  await app.register(async (api) => {
    bodyParsers.rest(api);
    serveRest(api, authHook);
    serveDownloads(api, authHook, context);
    if (options.metrics) serveMetrics(api, authHook, context, options.metrics);
  });
  await app.register(async (api) => {
    bodyParsers.trpc(api);
    serveTrpc(api, authHook);
  });
  await app.register((pages) => serveConsole(pages, options.consoleDirectory));
  return app;
}

/** Converts Fastify's own 4xx errors to AppError. */
function convertFastifyError(error: FastifyError | AppError): AppError | undefined {
  const status = "statusCode" in error ? error.statusCode : undefined;
  if (error.code === "FST_ERR_CTP_INVALID_JSON_BODY")
    return new AppError("invalid_input", "The body is not valid JSON.");
  return status && status < 500 ? new AppError("invalid_input", error.message) : undefined;
}

function serveTrpc(app: FastifyInstance, authHook: AuthHook): void {
  const handleTrpc = (path: string, trpcRequest: FastifyRequest, trpcReply: FastifyReply) =>
    fastifyRequestHandler({
      router: appRouter,
      path,
      req: trpcRequest,
      res: trpcReply,
      maxBatchSize: MAX_BATCH_SIZE,
      createContext: () => authHook.createApiContext(trpcRequest, trpcReply),
    });

  // Each procedure checks its own access. Only a large body needs the check before it is read.
  app.all<{ Params: { path: string } }>("/trpc/:path", authHook.getRouteOptions("anyone"), (request, reply) =>
    handleTrpc(request.params.path, request, reply),
  );
  for (const { path, type, input, access, large } of procedures) {
    if (!large) continue;
    const coerceFields = createFieldCoercer(input);
    app.post(`/trpc/${path}`, authHook.getRouteOptions(access, large), async (request, reply) => {
      if (isBatch(request)) return handleTrpc(path, request, reply);
      // Bypass the adapter: it would parse the whole body again, and supports no query fields with a file.
      const getRawInput = async () => buildProcedureInput(request, coerceFields);
      const call = { router: appRouter, path, type, getRawInput, signal: undefined, batchIndex: 0 };
      const data = await callTRPCProcedure({ ...call, ctx: authHook.createApiContext(request, reply) });
      return { result: { data } };
    });
  }
}
