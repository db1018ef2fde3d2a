import type { Clock, Random } from "../shared/clock.ts";
import type { Network } from "../shared/network.ts";
import type { Transport } from "./transport.ts";

type LogFunction = (fields: Record<string, unknown>, message: string) => void;

/** The subset of a pino logger that agents use. */
export interface Log {
  info: LogFunction;
  warn: LogFunction;
}

/** `clock`, `random`, `transport` and `network` default to the host's; tests and the simulation inject theirs. */
export interface AgentOptions {
  server: string;
  token: string;
  /** Allows plain HTTP to a server that is not on loopback. */
  insecure?: boolean;
  clock?: Clock;
  random?: Random;
  /** Carries requests to the server. */
  transport?: Transport;
  /** Carries checks and self-checks. */
  network?: Network;
  log: Log;
  /** Stops the agent, whose promise then resolves. */
  signal: AbortSignal;
}
