import { once } from "node:events";
import { type Demo, SPARE_RANGE, startDemo } from "../lab/demo/demo.ts";
import { formatSummary, waitForSummary } from "../lab/demo/summary.ts";
import { getSystemErrorCode } from "../shared/dial.ts";

const DEFAULT_PORT = 8080;

const INTRODUCTION = `ipvet demo: the real server and real agents, on a SIMULATED cloud. No traffic leaves 127.0.0.1.
One validator egresses by the router's shared address, and a few addresses are faulty. ipvet must detect which.
`;

type Flags = { port?: number; once?: boolean; json?: boolean };

export async function runDemoCommand(flags: Flags): Promise<void> {
  const shutdown = new AbortController();
  // Under npm one Ctrl-C arrives twice, and the second signal must not prevent the data directory's removal.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => shutdown.abort());

  console.error(INTRODUCTION);
  const instance = await startDemo(flags.port ?? (flags.once ? 0 : DEFAULT_PORT)).catch((error) => {
    if (flags.port !== undefined || getSystemErrorCode(error.cause) !== "EADDRINUSE") throw error;
    return startDemo(0);
  });
  try {
    await (flags.once ? printSummary : serveUntilAborted)(instance, flags, shutdown.signal);
  } finally {
    await instance.close();
  }
}

async function printSummary(instance: Demo, { json }: Flags, signal: AbortSignal): Promise<void> {
  console.error("The first run is in progress; it takes about 15 seconds.\n");
  const summary = await waitForSummary(instance, signal);
  console.log(json ? JSON.stringify(summary, null, 2) : formatSummary(summary));
}

/** Defines a shell function, because a git clone has no `ipvet` on its PATH. */
function formatShellFunction(): string {
  const [, script = ""] = process.argv;
  return script.endsWith(".js") ? `\n  ipvet() { node '${script.replaceAll("'", "'\\''")}' "$@"; }` : "";
}

async function serveUntilAborted(instance: Demo, { json }: Flags, signal: AbortSignal): Promise<void> {
  const { server, token, runId } = instance;
  const link = await instance.createLoginLink();
  const details = { simulated: true, server: server.url, token, login_url: link, run_id: runId };
  if (json) console.log(JSON.stringify(details));
  else {
    console.log(`Open the console; this link logs in, once:

  ${link}

Or try the command line in another terminal:
${formatShellFunction()}
  export IPVET_SERVER=${server.url} IPVET_TOKEN=${token}
  ipvet status
  ipvet submit ${SPARE_RANGE} --profile demo --wait
`);
    // The demo keeps running if the user pauses the run or clears the queue.
    await printSummary(instance, {}, signal).catch(() => {});
  }
  if (signal.aborted) return;
  console.error("\nCtrl-C stops the demo and deletes its data.");
  await once(signal, "abort");
}
