/** Creates and connects the components of `ipvet serve`. */

import type { AddressInfo } from "node:net";
import type { Logger } from "pino";
import { createServerCheckRunner } from "../shared/checks/server-check-runner.ts";
import { type Clock, systemClock } from "../shared/clock.ts";
import type { Settings } from "../shared/contracts/settings.ts";
import { queryEcho } from "../shared/echo.ts";
import { AppError, toErrorMessage } from "../shared/errors.ts";
import type { Network } from "../shared/network.ts";
import { createHttpServer, type HttpOptions } from "./api/http.ts";
import type { Context } from "./context.ts";
import type { DatabaseLocation } from "./db/location.ts";
import { openDatabase } from "./db/open.ts";
import { createHealingHost, type HealingOptions } from "./healing/host.ts";
import { createMetrics } from "./metrics/metrics.ts";
import { createNotifier } from "./notify/notifier.ts";
import { startOrchestrator } from "./orchestrator.ts";
import { createProvider, type ProviderConfig } from "./providers/factory.ts";

export interface ServerOptions extends DatabaseLocation, HttpOptions, HealingOptions, ProviderConfig {
  host: string;
  /** 0 selects a free port. */
  port: number;
  initialSettings?: Partial<Settings> | undefined;
  log: Logger;
  clock?: Clock | undefined;
  /** The network for server-side checks. Defaults to the host's network. */
  network?: Network | undefined;
}

export interface Server {
  url: string;
  context: Context;
  close(): Promise<void>;
}

const ECHO_TIMEOUT_MS = 5000;
/** How long in-flight requests may continue after shutdown begins. */
const SHUTDOWN_TIMEOUT_MS = 5000;

export async function startServer(options: ServerOptions): Promise<Server> {
  const { host, port, log, network, initialSettings, clock = systemClock } = options;
  const random = Math.random;
  const closers: (() => unknown)[] = [];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };

  try {
    const database = await openDatabase(options);
    closers.push(() => database.close());
    const metrics = createMetrics();
    const provider = createProvider(options, { clock, random, onCall: metrics.onCall });
    const serverChecks = createServerCheckRunner(network);
    closers.push(() => provider?.close(), serverChecks.close);
    const healing = createHealingHost(options, provider);
    const notifier = createNotifier(options.webhooks ?? [], { clock, random, log });
    closers.push(notifier.close);

    const { context, stopping, stop } = await startOrchestrator({
      database,
      provider,
      clock,
      random,
      log,
      network,
      healing,
      notify: notifier.notify,
      initialSettings,
      queryEcho: (url, signal) => queryEcho(url, { network, timeoutMs: ECHO_TIMEOUT_MS, signal }),
      runServerCheck: serverChecks.run,
      extraTasks: [metrics.markLeadership],
    });
    closers.push(() => context.writer.close(), stop);
    context.writer.onCommit(metrics.onCommit, stopping);

    const app = await createHttpServer(context, { ...options, metrics }, stopping);
    closers.push(async () => {
      const stopped = stop();
      const shutdownTimer = setTimeout(() => app.server.closeAllConnections(), SHUTDOWN_TIMEOUT_MS);
      // A long poll's connection becomes idle only after its response is sent.
      const idleCloseTimer = setInterval(() => app.server.closeIdleConnections(), 50);
      await Promise.all([stopped, app.close()]);
      clearTimeout(shutdownTimer);
      clearInterval(idleCloseTimer);
    });
    await app.listen({ host, port }).catch((cause) => {
      const message = `Cannot listen on ${host}:${port}: ${toErrorMessage(cause)}`;
      throw new AppError("unavailable", message, { cause });
    });

    const boundPort = (app.server.address() as AddressInfo).port;
    const urlHost = ["0.0.0.0", "::"].includes(host) ? "localhost" : host.includes(":") ? `[${host}]` : host;
    return { url: `${options.tls ? "https" : "http"}://${urlHost}:${boundPort}`, context, close };
  } catch (error) {
    await close();
    throw error;
  }
}
