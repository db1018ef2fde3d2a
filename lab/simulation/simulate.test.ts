import { expect, test } from "vitest";
import { ROW_NAMES } from "./scenarios.ts";
import { formatReplayCommand, runSimulation } from "./simulate.ts";

const createSmallSimulation = (row, seed = 1) => ({ row, seed, size: 200 });

test.each(ROW_NAMES)("%s violates no invariant", async (row) => {
  const { violations, defectiveFailed } = await runSimulation(createSmallSimulation(row));
  const replay = `Replay: ${formatReplayCommand(createSmallSimulation(row))}`;
  expect(violations, replay).toEqual([]);
  // A run in which no address failed would satisfy the invariants too.
  expect(defectiveFailed, replay).toBeGreaterThan(0);
});

test("the history, including crashes, is determined by the seed", async () => {
  const first = await runSimulation(createSmallSimulation("crashes", 2));
  expect(first.crashes).toBeGreaterThan(3);
  expect(await runSimulation(createSmallSimulation("crashes", 2))).toEqual(first);
  expect((await runSimulation(createSmallSimulation("crashes", 3))).digest).not.toBe(first.digest);
});
