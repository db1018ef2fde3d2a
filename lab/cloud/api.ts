/** Types and helpers shared by the simulated services. */
import type { HttpRequest } from "../../server/providers/openstack/transport.ts";

export interface ApiRequest extends Omit<HttpRequest, "url"> {
  url: URL;
  /** The path segments after the service's version. */
  parts: string[];
}

type Resource = { id: string };

export interface ApiResponse {
  status: number;
  /** A string is sent as HTML, as middleware does. */
  body?: object | string;
  headers?: Record<string, string>;
}

export const createHtmlResponse = (status: number, text: string): ApiResponse => ({
  status,
  body: `<html><body><h1>${status} ${text}</h1></body></html>`,
});

/** The result is unvalidated client input. */
export function parseRequestJson({ body }: ApiRequest): unknown {
  try {
    return JSON.parse(body ?? "");
  } catch {
    return undefined;
  }
}

const KINDS = [
  "floating_ip",
  "port",
  "server",
  "network",
  "router",
  "group",
  "image",
  "request",
  "action",
] as const;

/** Encodes `index` in a UUID, so that a million objects need no map by id. */
export const createResourceId = (kind: (typeof KINDS)[number], index: number): string =>
  `0000000${KINDS.indexOf(kind)}-0000-4000-8000-${index.toString(16).padStart(12, "0")}`;

export const parseResourceIndex = (id: string): number => Number.parseInt(id.slice(-12), 16);

/** As in Neutron and Nova, a full page has a `next` link even when it is the last. */
export function paginate<Row>(
  { url }: ApiRequest,
  key: string,
  rows: readonly Row[],
  options: { pageCap: number; indexOf: (id: string) => number; view: (row: Row) => Resource },
): ApiResponse {
  const limit = Math.min(Number(url.searchParams.get("limit")) || Number.POSITIVE_INFINITY, options.pageCap);
  const marker = url.searchParams.get("marker");
  // An unknown marker gives the first page again.
  const start = marker && Number.isFinite(limit) ? options.indexOf(marker) + 1 : 0;
  const pageRows = rows.slice(start, start + limit).map(options.view);
  const last = pageRows[limit - 1];
  if (!last) return { status: 200, body: { [key]: pageRows } };
  const next = new URL(url);
  next.searchParams.set("marker", last.id);
  return { status: 200, body: { [key]: pageRows, [`${key}_links`]: [{ rel: "next", href: next.href }] } };
}

/** Paginates a short list of already serialized rows. */
export function paginateRows(
  request: ApiRequest,
  key: string,
  rows: Resource[],
  pageCap: number,
): ApiResponse {
  const indexOf = (id: string) => rows.findIndex((row) => row.id === id);
  return paginate(request, key, rows, { pageCap, indexOf, view: (row) => row });
}
