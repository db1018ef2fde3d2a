/** graphile-worker as a separate process, with no-op tasks. Arguments: the database URL and the options as JSON. */
import { run } from "graphile-worker";

const [connectionString, options = "{}"] = process.argv.slice(2);

await run({
  preset: { worker: { connectionString, ...JSON.parse(options) } },
  crontab: "",
  taskList: {
    noop() {},
    // This clock is the same in all processes.
    reportTime: () => void process.send?.(Number(process.hrtime.bigint())),
  },
});
process.send?.("ready");
