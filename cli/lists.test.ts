import { expect, test } from "vitest";
import { createTerminal } from "./testing/ipvet.ts";

const { ipvet, write } = createTerminal();

test("a table with two columns of addresses needs --column", async () => {
  write("moved.csv", "Old,New\n192.0.2.1,203.0.113.1\n");
  expect(await ipvet("submit moved.csv --dry-run")).toMatchObject({
    status: 2,
    err: expect.stringContaining("--column"),
  });
  expect(await ipvet("submit moved.csv --dry-run --column New")).toMatchObject({
    status: 0,
    out: "203.0.113.1\n",
  });
});
