import { expect, test } from "vitest";
import { stringify } from "yaml";
import { EXAMPLE_POLICY } from "./contracts/healing.ts";
import { describeHealingPolicy, parsePolicy } from "./healing-policy.ts";

test("parses both YAML and JSON", () => {
  expect(parsePolicy(stringify(EXAMPLE_POLICY).replace("observe", "off")).mode).toBe("off");
  expect(parsePolicy(JSON.stringify(EXAMPLE_POLICY))).toEqual(EXAMPLE_POLICY);
});

test.each([
  [
    { silence_seconds: "90s" },
    "silence_seconds: must be a whole number from 1 to 604800, with no quotes or unit",
  ],
  [{ cooldown_seconds: 0 }, "cooldown_seconds: must be a whole number"],
  [{ max_actions: undefined }, "max_actions: must be a whole number from 1 to 100"],
  [{ max_action: 2 }, 'Unrecognized key: "max_action"'],
  [{ mode: "enforce", owner: " " }, "owner: must not be empty"],
  [{ action: "rebuild" }, "image_id: is required for a rebuild"],
  [{ action: "rebuild", image_id: "debian-12" }, "image_id: must be an image's id, not its name"],
  [{ image_id: "00000000-0000-4000-8000-000000000000" }, "image_id: is only for a rebuild"],
])("rejects %j", (changes, message) => {
  expect(() => parsePolicy(stringify({ ...EXAMPLE_POLICY, ...changes }))).toThrow(message);
});

test("rejects an empty document and duplicate keys", () => {
  expect(() => parsePolicy("")).toThrow("A policy is a YAML or JSON object");
  expect(() => parsePolicy("mode: off\nmode: enforce")).toThrow("at line 2");
});

test.each([
  ["en", ["90 s", "90 s", "15 min", "5 min", "2 h"]],
  ["ru", ["90 с", "90 с", "15 мин", "5 мин", "2 ч"]],
])("the description in %s states every duration", (language, durations) => {
  const descriptions = describeHealingPolicy({ ...EXAMPLE_POLICY, verify_seconds: 7200 }).map(
    ({ text }) => text[language],
  );
  expect(descriptions.join(" ").match(/\d+ (s|min|h|с|мин|ч)(?!\p{L})/gu)).toEqual(durations);
});
