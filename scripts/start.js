/** `npm start`: installs and builds what is out of date, then becomes `ipvet demo`, so that signals reach it. */
import { resolve } from "node:path";
import { installAndBuild } from "./setup.js";

await installAndBuild();
process.argv.splice(1, 1, resolve("dist/ipvet.js"), "demo");
await import("../dist/ipvet.js");
