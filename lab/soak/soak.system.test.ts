import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

test.each(["sqlite", "replicas"])("the short soak violates no invariant: %s", async (form) => {
  const options = ["--form", form, "--size", "2400", "--kills", "5", "--minutes", "9"];
  const { stdout } = await promisify(execFile)("npm", ["run", "--silent", "soak", "--", ...options]);
  expect(stdout).toContain("| Invariant violations | 0 |");
  expect(stdout).toContain("| disk full | 1 |");
});
