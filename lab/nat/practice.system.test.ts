/** Runs the shell blocks of docs/LAB.md. */
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { createSuiteDirectory } from "../../server/testing/suite-directory.ts";
import { resolvePackagePath } from "../../shared/paths.ts";

const { directory } = createSuiteDirectory();
const TIMEOUT_MS = 540_000;

test(
  "the practice walkthrough finds the two blocked addresses and the broken validator",
  async () => {
    const page = readFileSync(resolvePackagePath("docs/LAB.md"), "utf8");
    const script = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block).join("");
    const { stdout } = await promisify(execFile)(
      resolvePackagePath("lab/practice"),
      [directory, "bash", "-c", script],
      {
        timeout: TIMEOUT_MS,
        killSignal: "SIGKILL",
      },
    );
    expect(stdout).toMatch(/^green +validator +validator-1, validator-2, validator-3:/m);
    expect(stdout).toContain("40 of 40 done: 38 pass, 2 fail.");
    expect(stdout.match(/^validator_\w+:[\w-]+/gm)).toEqual(["validator_self_check:validator-2"]);
    expect(stdout).toMatch(/\n2 pass\n$/);
    expect(readFileSync(join(directory, "report.html"), "utf8")).toContain("inbound_timeout");
  },
  TIMEOUT_MS + 10_000,
);
