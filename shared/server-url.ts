import { isLoopback } from "./address.ts";
import { AppError } from "./errors.ts";

/** Accepts a host in URL form (`[::1]`) or in `listen` form (`::1`). */
export const isLocalHost = (host: string): boolean =>
  isLoopback(host) || ["localhost", "::1", "[::1]"].includes(host);

/** Returns the base URL. Rejects plain HTTP beyond loopback unless `insecure`, as it exposes the token. */
export function parseServerUrl(server: string, insecure = false): string {
  const url = URL.canParse(server) ? new URL(server) : null;
  const hasExtraParts = url?.username || url?.password || url?.search || url?.hash;
  if (!url || !["http:", "https:"].includes(url.protocol) || hasExtraParts)
    throw new AppError("invalid_input", "The server must be a plain URL such as https://ipvet.example.org.");
  if (url.protocol === "http:" && !isLocalHost(url.hostname) && !insecure)
    throw new AppError(
      "invalid_input",
      `Plain HTTP would expose the token on the network path to ${url.host}. Use https, or pass --insecure on a network that you trust.`,
    );
  return url.href.replace(/\/+$/, "");
}
