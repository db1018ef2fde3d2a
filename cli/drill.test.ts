import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createTerminal } from "./testing/ipvet.ts";

const POLICY = readFileSync("lab/drill/fixtures/policy.yaml", "utf8");

test("prints the timeline of the policy's actions", async () => {
  const { status, out } = await createTerminal().ipvet("drill - --only 1", { input: POLICY });
  expect(out).toMatch(/^1\. One agent is stopped: passed\n.*Nova begins a hard reboot of v1/s);
  expect(status).toBe(0);
});

test("exits 1 for a policy that fails a drill", async () => {
  const input = POLICY.replace("verify_seconds: 600", "verify_seconds: 5");
  const { status, value } = await createTerminal().json("drill - --only 1", { input });
  expect(value).toMatchObject({ policy: { verify_seconds: 5 }, drills: [{ number: 1, verdict: "failed" }] });
  expect(status).toBe(1);
});

test("exits 2 for an invalid policy, and names the field", async () => {
  const { status, err } = await createTerminal().ipvet("drill -", { input: POLICY.replace("90", "90s") });
  expect(err).toContain("silence_seconds: must be a whole number");
  expect(status).toBe(2);
});
