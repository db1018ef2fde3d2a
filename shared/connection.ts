/** Reads the server URL and the token for agents and client commands. */
import { readFileSync } from "node:fs";
import { AppError, toErrorMessage } from "./errors.ts";
import { parseServerUrl } from "./server-url.ts";

export interface Connection {
  /** The server's base URL, without a trailing slash. */
  server: string;
  token: string;
  insecure: boolean;
}

export interface ConnectionFlags {
  server?: string;
  tokenFile?: string;
  insecure?: boolean;
}

/** Flags override IPVET_SERVER and IPVET_TOKEN. There is no flag for the token itself: `ps` would show it. */
export function readConnection(flags: ConnectionFlags, env: NodeJS.ProcessEnv = process.env): Connection {
  const { tokenFile, insecure = false } = flags;
  const rawUrl = flags.server ?? env.IPVET_SERVER;
  if (!rawUrl) throw new AppError("invalid_input", "No server is given. Set IPVET_SERVER or pass --server.");
  const server = parseServerUrl(rawUrl, insecure);

  const token = (tokenFile === undefined ? (env.IPVET_TOKEN ?? "") : readTokenFile(tokenFile)).trim();
  if (!token && tokenFile === undefined)
    throw new AppError("invalid_input", "No token is given. Set IPVET_TOKEN or pass --token-file.");
  if (!/^[!-~]{1,1000}$/.test(token))
    throw new AppError("invalid_input", `${tokenFile ?? "IPVET_TOKEN"} must contain exactly one token.`);
  return { server, token, insecure };
}

function readTokenFile(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (cause) {
    throw new AppError("invalid_input", `Cannot read the token file: ${toErrorMessage(cause)}`, { cause });
  }
}
