import { expect, test } from "vitest";
import { createSeededRandom } from "../../lab/random.ts";
import { WriteHistory } from "./write-history.ts";

test.each([0.1, 0.5, 0.9, 1])("attributes no error at a uniform error rate of %f", (rate) => {
  const random = createSeededRandom(1);
  const history = new WriteHistory();
  const pending = Array.from({ length: 2000 }, (_, index) => `address-${index}`);
  const causes = new Set();
  for (let writeCount = 0; writeCount < 50_000 && pending.length > 0; writeCount++) {
    const address = pending.shift();
    const slotId = `slot-${writeCount % 7}`;
    if (random() < rate) {
      causes.add(history.recordFailure(address, slotId).cause);
      pending.splice(5, 0, address);
    } else history.recordSuccess(address, slotId);
  }
  expect([...causes]).toEqual([null]);
});

test.each([
  [20, 5],
  [1, 20],
])("with %i successes in between, failure %i is attributed", (acceptedCount, expectedCount) => {
  const history = new WriteHistory();
  const causes = Array.from({ length: expectedCount }, () => {
    for (let index = 0; index < acceptedCount; index++) history.recordSuccess("other", "slot");
    return history.recordFailure("broken", "slot").cause;
  });
  expect(causes.indexOf("address")).toBe(expectedCount - 1);
});

test("an outage is attributed to no address, even after a long time without errors", () => {
  const history = new WriteHistory();
  for (let index = 0; index < 1000; index++) history.recordSuccess("other", "slot");
  const causes = Array.from({ length: 100 }, () => history.recordFailure("last", "slot").cause);
  expect(new Set(causes)).toEqual(new Set([null]));
});
