import type { Logger } from "pino";
import type { Clock, Random } from "../shared/clock.ts";
import type { Network } from "../shared/network.ts";
import type { Db } from "./db/dialect.ts";
import type { AddressProvider } from "./providers/provider.ts";
import type { Writer } from "./state/writer.ts";

/** The dependencies of every service. The simulation injects its own clock, randomness and provider. */
export interface Context {
  writer: Writer;
  /** A read-only connection for reports and history. It sees only committed data. */
  db: Db;
  /** Null when none is configured; server-side checks need none. */
  provider: AddressProvider | null;
  clock: Clock;
  random: Random;
  log: Logger;
  /** For checks that the server runs. Defaults to the host's network. */
  network?: Network | undefined;
}
