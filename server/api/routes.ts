/** Metadata of every HTTP route, for /openapi.json and docs/API.md. */
import { z } from "zod";
import { safeExportFlag, selection } from "../../shared/contracts/addresses.ts";
import { EXPORT_FORMATS } from "../../shared/contracts/limits.ts";
import type { Access } from "../access/principal.ts";
import { procedures } from "./procedures.ts";
import { okSchema, type Route } from "./trpc.ts";

export const exportQuery = selection.extend({
  format: z.enum(EXPORT_FORMATS),
  all: z
    .boolean()
    .default(false)
    .describe("In `addresses` and `prefixes`, also include addresses that did not pass."),
  safe: safeExportFlag,
});

export interface RouteInfo {
  route: Route;
  /** Unique: a procedure's name on /trpc, or else one word. */
  name: string;
  /** `token` accepts any user or agent token. */
  access: Access | "token";
  summary?: string | undefined;
  input?: z.ZodType | undefined;
  output?: z.ZodType | undefined;
  /** For a response that has no schema. */
  mediaType?: string;
}

const nonProcedureRoutes: RouteInfo[] = [
  {
    route: "GET /admin/export",
    name: "export",
    access: "viewer",
    summary: "Download the addresses that match",
    input: exportQuery,
    mediaType: "*/*",
  },
  {
    route: "GET /agent/v1/ipvet-agent.cjs",
    name: "agentFile",
    access: "token",
    summary: "Download the one-file agent",
    mediaType: "text/javascript",
  },
  {
    route: "GET /healthz",
    name: "health",
    access: "anyone",
    summary: "Liveness probe: succeeds while the process runs",
    output: okSchema,
  },
  {
    route: "GET /readyz",
    name: "readiness",
    access: "anyone",
    summary: "Readiness probe: succeeds while the database responds",
    output: okSchema,
  },
  {
    route: "GET /metrics",
    name: "metrics",
    access: "viewer",
    summary: "Export Prometheus metrics",
    mediaType: "text/plain",
  },
  {
    route: "GET /openapi.json",
    name: "openapi",
    access: "viewer",
    summary: "Describe these routes",
    mediaType: "application/json",
  },
];

export const routes: RouteInfo[] = [
  ...procedures.flatMap(({ route, path, ...metadata }) =>
    route ? [{ ...metadata, route, name: path }] : [],
  ),
  ...nonProcedureRoutes,
];
