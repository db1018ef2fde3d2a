/** Routes that return files instead of a procedure's JSON. */

import { readFile } from "node:fs/promises";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { Registry } from "prom-client";
import { applyDefaultExportFilter, CLEARANCE_HEADER } from "../../shared/contracts/limits.ts";
import { AppError, describeIssues } from "../../shared/errors.ts";
import { resolvePackagePath } from "../../shared/paths.ts";
import { authorize } from "../access/principal.ts";
import { exportSelection } from "../exports/selection.ts";
import type { HealingContext } from "../healing/host.ts";
import type { Metrics } from "../metrics/metrics.ts";
import { type AuthHook, getBearerToken } from "./auth-hook.ts";
import { buildOpenApiDocument } from "./openapi.ts";
import { createFieldCoercer } from "./rest.ts";
import { exportQuery } from "./routes.ts";

export function serveDownloads(app: FastifyInstance, authHook: AuthHook, context: HealingContext): void {
  const coerceFields = createFieldCoercer(exportQuery);
  app.get("/admin/export", authHook.getRouteOptions("viewer"), async (request, reply) => {
    const { data, error } = exportQuery.safeParse(coerceFields(request.query));
    if (error) throw new AppError("invalid_input", describeIssues(error));
    const selection = applyDefaultExportFilter(data, data.format, data.all);
    const { contentType, name, body, clearance } = await exportSelection(context, selection, data);
    if (clearance) reply.header(CLEARANCE_HEADER, JSON.stringify(clearance));
    return reply.type(contentType).header("content-disposition", `attachment; filename="${name}"`).send(body);
  });

  app.get("/agent/v1/ipvet-agent.cjs", authHook.getRouteOptions("anyone"), async ({ principal }, reply) => {
    // Any authenticated role is allowed.
    authorize(principal, principal?.role);
    const agent = await readFile(resolvePackagePath("dist/ipvet-agent.cjs"));
    return reply.type("text/javascript").send(agent);
  });

  let openApiDocument: object | undefined;
  app.get("/openapi.json", authHook.getRouteOptions("viewer"), () => {
    openApiDocument ??= buildOpenApiDocument();
    return openApiDocument;
  });
}

export function serveMetrics(
  app: FastifyInstance,
  authHook: AuthHook,
  context: HealingContext,
  metrics: Metrics,
): void {
  const authorizeViewer = authHook.getRouteOptions("viewer").onRequest;
  const hasCachedToken = (request: FastifyRequest) =>
    metrics.isCachedApiToken(getBearerToken(request) ?? "", context.clock.now());

  // Metrics must stay available during a database outage, so a token that was valid at the last
  // successful scrape is verified only if the database is up.
  app.get("/metrics", async (request, reply) => {
    const isCached = hasCachedToken(request);
    if (!isCached) await authorizeViewer(request);
    const { text, isDatabaseUp } = await metrics.scrape(context);
    if (isCached && isDatabaseUp) await authorizeViewer(request);
    return reply.type(Registry.PROMETHEUS_CONTENT_TYPE).send(text);
  });
}
