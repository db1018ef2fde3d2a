/** `npm run test:unit [PATH]`: runs the tests that need only Node. */
import { installDependencies, runCommand } from "./setup.js";

await installDependencies();
await runCommand(["npm", "run", "--silent", "generate"]);
await runCommand(["npx", "vitest", "run", "--project", "unit", ...process.argv.slice(2)], {
  stdout: "inherit",
});
