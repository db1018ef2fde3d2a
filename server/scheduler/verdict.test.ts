import { expect, test } from "vitest";
import { computeVerdict } from "./verdict.ts";

test.each([
  [[], "pass"],
  [["required pass", "advisory pass"], "pass"],
  [["required pass", "advisory fail"], "partial"],
  [["required pass", "advisory unknown"], "partial"],
  [["advisory fail", "required unknown"], "inconclusive"],
  [["required unknown", "required fail"], "fail"],
])("the checks %j give the result %s, with the reason of the last check", (names, result) => {
  const checks = names.map((reason) => {
    const [level, status] = reason.split(" ");
    return { level, status, reason };
  });
  expect(computeVerdict(checks)).toEqual({ result, reason: result === "pass" ? "passed" : names.at(-1) });
});
