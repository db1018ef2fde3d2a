import { expect, test } from "vitest";
import { parseYaml } from "./yaml.ts";

test.each(["\n", "\r\n", "\r"])("lines may end in %j", (lineEnding) => {
  const text = ["# A comment", "none:", "pin: 007", ""].join(lineEnding);
  expect(parseYaml(text, "It")).toEqual({ pin: 7, none: null });
  expect(parseYaml(text, "It", { asText: true })).toEqual({ pin: "007", none: null });
  expect(() => parseYaml(`${text}pin: 1`, "It")).toThrow("at line 4: duplicate key");
});

test.each(["*hunter2", "!hunter2", "|hunter2", "hunter2: x"])(
  "the error for %j does not quote it",
  (value) => {
    const parseSecret = () => parseYaml(`secret: ${value}\n`, "It");
    expect(parseSecret).toThrow("single quotes");
    expect(parseSecret).not.toThrow("hunter2");
  },
);
