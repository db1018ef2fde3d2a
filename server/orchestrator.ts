/** The server without the HTTP layer: the writer and the leader tasks. */

import { setMaxListeners } from "node:events";
import type { Settings } from "../shared/contracts/settings.ts";
import type { Database } from "./db/dialect.ts";
import { logCommits } from "./events/log.ts";
import { watchDatabase } from "./healing/database-watch.ts";
import type { HealingContext } from "./healing/host.ts";
import { createHealingTasks } from "./healing/leader-tasks.ts";
import { runCloudTasks } from "./leader/cloud-tasks.ts";
import { createEchoMonitorTask, type EchoQuery } from "./leader/echo-monitor.ts";
import { startLeaderElection } from "./leader/elect.ts";
import { enforceRetention, finishCancelledRuns } from "./leader/housekeeping.ts";
import type { LeaderTask } from "./leader/leader.ts";
import { createServerCheckTask, type ServerCheckFunction } from "./leader/server-checks.ts";
import { runTimers } from "./leader/timers.ts";
import { type Notifier, notifyOfCommits } from "./notify/notifier.ts";
import { applyInitialSettings } from "./settings/service.ts";
import { Writer } from "./state/writer.ts";

export interface OrchestratorOptions extends Omit<HealingContext, "writer" | "db"> {
  database: Database;
  queryEcho: EchoQuery;
  runServerCheck: ServerCheckFunction;
  initialSettings?: Partial<Settings> | undefined;
  extraTasks?: LeaderTask[] | undefined;
  notify?: Notifier["notify"] | undefined;
}

export interface Orchestrator {
  context: HealingContext;
  /** Aborts when `stop` is called. */
  stopping: AbortSignal;
  /** Stops the leader tasks and long polls. Open attempts are left for the next leader to resume. */
  stop(): Promise<void>;
}

export async function startOrchestrator(options: OrchestratorOptions): Promise<Orchestrator> {
  const {
    database,
    queryEcho,
    runServerCheck,
    initialSettings = {},
    extraTasks = [],
    notify = () => {},
    ...dependencies
  } = options;
  const writer = new Writer(database, dependencies.clock, dependencies.random, dependencies.log);
  const context: HealingContext = { ...dependencies, writer, db: database.reader };
  const controller = new AbortController();
  const { signal } = controller;
  setMaxListeners(0, signal);

  logCommits(context, signal);
  notifyOfCommits(writer, notify, signal);
  const overriddenKeys = await writer.run((tx) => applyInitialSettings(tx, initialSettings));
  if (overriddenKeys.length > 0) {
    dependencies.log.warn(
      `Stored settings override the initial values in the configuration file for: ${overriddenKeys.join(", ")}`,
    );
  }

  const tasks = [
    runTimers,
    runCloudTasks,
    createEchoMonitorTask(queryEcho),
    createServerCheckTask(runServerCheck),
    finishCancelledRuns,
    enforceRetention,
    ...(dependencies.healing ? createHealingTasks(dependencies.healing) : []),
  ];
  const { stopped } = await startLeaderElection(context, database, [...tasks, ...extraTasks], signal);
  if (dependencies.healing) watchDatabase(context, notify, signal);
  // An empty command makes the writer apply another replica's commit.
  database.watch(() => writer.run(() => {}).catch(() => {}), signal);

  return {
    context,
    stopping: signal,
    stop() {
      controller.abort();
      writer.cancelWaits();
      return stopped;
    },
  };
}
