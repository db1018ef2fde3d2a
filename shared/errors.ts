import type { z } from "zod";

/** Every error code returned to callers, with its HTTP status. The codes are part of the API. */
export const ERROR_STATUS = {
  invalid_input: 400,
  no_cloud: 400,
  no_echo: 400,
  no_prober: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  upload_too_slow: 408,
  conflict: 409,
  stale_attempt: 409,
  too_large: 413,
  rate_limited: 429,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** An expected error. Its message names the cause and, where there is one, the remedy. */
export class AppError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export const toErrorMessage = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

const simplifyMessage = (message: string) =>
  message.endsWith("received undefined") ? "must be given" : message;

/** Formats each issue with its field path, as in `checks.0.port: Too big`. */
export const describeIssues = (error: z.ZodError): string =>
  error.issues
    .map(({ path, message }) => (path.length ? `${path.join(".")}: ${simplifyMessage(message)}` : message))
    .join("; ");
