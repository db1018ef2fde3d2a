import { STATUS_CODES } from "node:http";
import { z } from "zod";
import { describeIssues } from "../../../shared/errors.ts";
import { ProviderError, type ProviderFailure } from "../provider.ts";
import type { HttpResponse } from "./transport.ts";

const MAX_MESSAGE_CHARS = 300;

export const getResponseHeader = (response: HttpResponse, name: string): string | null => {
  const value = response.headers[name];
  return (Array.isArray(value) ? value[0] : value) ?? null;
};

export const getRequestId = (response: HttpResponse): string | null =>
  getResponseHeader(response, "x-openstack-request-id") ??
  getResponseHeader(response, "x-compute-request-id");

/** Returns undefined for a body that is not JSON, such as a proxy's HTML error page. */
function parseJsonBody(response: HttpResponse): unknown {
  try {
    return JSON.parse(response.body);
  } catch {
    return undefined;
  }
}

export function parseResponse<T>(operation: string, response: HttpResponse, schema: z.ZodType<T>): T {
  const json = parseJsonBody(response);
  const parsed = schema.safeParse(json);
  if (parsed.success) return parsed.data;
  const fault =
    json === undefined ? "it is not JSON" : describeIssues(parsed.error).slice(0, MAX_MESSAGE_CHARS);
  throw new ProviderError("unavailable", `${operation}: the response cannot be parsed (${fault})`, {
    status: response.status,
    requestId: getRequestId(response),
  });
}

/** Each service wraps its error in one key: `NeutronError`, `error`, or a fault name such as `itemNotFound`. */
const faultSchema = z.record(z.string(), z.object({ type: z.string().optional(), message: z.string() }));

function classifyFailure(status: number, type: string | undefined, isWrite: boolean): ProviderFailure {
  if (status === 504 && isWrite) return "timeout";
  if (status === 412) return "stale";
  if (status === 429) return "rate_limited";
  if (type === "FloatingIPPortAlreadyAssociated") return "occupied";
  if (type === "ExternalGatewayForFloatingIPNotFound") return "network_unreachable";
  return status >= 400 && status < 500 ? "refused" : "unavailable";
}

export function toProviderError(operation: string, response: HttpResponse, isWrite: boolean): ProviderError {
  const { status } = response;
  const [name, fault] = Object.entries(faultSchema.safeParse(parseJsonBody(response)).data ?? {})[0] ?? [];
  const type = fault?.type ?? name;
  const text = fault?.message.slice(0, MAX_MESSAGE_CHARS) ?? STATUS_CODES[status] ?? "";
  return new ProviderError(classifyFailure(status, type, isWrite), `${operation}: ${status} ${text}`, {
    status,
    type,
    requestId: getRequestId(response),
  });
}

/** `Retry-After` is seconds or a date, which is in GMT even in the asctime format that omits the zone. */
export function parseRetryAfterMs(response: HttpResponse, now: number): number {
  const value = getResponseHeader(response, "retry-after") ?? "";
  if (/^\d+$/.test(value)) return Number(value) * 1000;
  return Date.parse(value.replace(/( GMT)?$/, " GMT")) - now || 0;
}

/** Creates a `catch` handler that returns null for the error `type`, and rethrows any other error. */
export const ignoreErrorType =
  (type: string) =>
  (error: unknown): null => {
    if (error instanceof ProviderError && error.details.type === type) return null;
    throw error;
  };
