/** Progress on standard error: a bar on a terminal, otherwise a line at most every 10 s. */
import { formatNumber } from "./format.ts";
import { printMessage } from "./output.ts";

const PLAIN_INTERVAL_MS = 10_000;

export interface Progress {
  update(done: number, total: number, detail?: string): void;
  /** Prints a message above the bar. */
  printNote(message: string): void;
  stop(): void;
}

export async function startProgress(): Promise<Progress> {
  if (!process.stderr.isTTY || process.env.TERM === "dumb") return createPlainProgress();
  const { default: cliProgress } = await import("cli-progress");
  const bar = new cliProgress.SingleBar(
    { format: "{bar} {value}/{total}  {detail}", barsize: 20, clearOnComplete: true, linewrap: true },
    cliProgress.Presets.shades_classic,
  );
  return {
    update(done, total, detail = "") {
      if (!bar.isActive) return bar.start(total, done, { detail });
      bar.setTotal(total);
      bar.update(done, { detail });
    },
    printNote(message) {
      bar.stop();
      printMessage(message);
    },
    stop: () => bar.stop(),
  };
}

function createPlainProgress(): Progress {
  let printedAt = performance.now();
  let printedCount = 0;
  return {
    update(done, total, detail = "") {
      if (done === printedCount || performance.now() - printedAt < PLAIN_INTERVAL_MS) return;
      printedAt = performance.now();
      printedCount = done;
      printMessage(`${formatNumber(done)} of ${formatNumber(total)} done${detail && `: ${detail}`}`);
    },
    printNote: printMessage,
    stop() {},
  };
}

/** Maps `items` sequentially. */
export async function mapWithProgress<Item, Value>(items: Item[], call: (item: Item) => Promise<Value>) {
  const progress = await startProgress();
  const values: Value[] = [];
  try {
    for (const item of items) {
      if (items.length > 1) progress.update(values.length, items.length);
      values.push(await call(item));
    }
    return values;
  } finally {
    progress.stop();
  }
}
