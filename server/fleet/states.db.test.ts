import { expect, test } from "vitest";
import { getIp, startHarness } from "../testing/harness.ts";

const fetchValidatorState = async (harness) => (await harness.call("GET /admin/validators")).items[0].state;

test("validator and address states follow the attempt's state", async () => {
  const harness = await startHarness();
  const getStates = async () => [await fetchValidatorState(harness), (await harness.getRow(getIp(1))).state];
  expect((await harness.v1.sendHeartbeat()).slots).toEqual([harness.v1.slot.fixedIp]);
  await harness.submit([getIp(1)]);
  expect(await getStates()).toEqual(["idle", "queued"]);
  const attempt = await harness.v1.claim();
  expect(await getStates()).toEqual(["assigned", "self_check"]);
  await harness.v1.reportSelfCheck(attempt, getIp(1));
  expect(await getStates()).toEqual(["checking", "checking"]);
  await harness.v1.reportResult(attempt);
  expect(await getStates()).toEqual(["idle", "done"]);
});

test.each([
  ["a claim", "claim", {}],
  ["a rejected report", "result", { token: "1.old", seen_address: null }],
])("%s keeps the validator online for heartbeat_timeout_seconds", async (_, route, body) => {
  const harness = await startHarness();
  await harness.clock.advance(20_000);
  await harness.request(`POST /agent/v1/${route}`, body, harness.v1.token);
  await harness.clock.advance(29_000);
  expect(await fetchValidatorState(harness)).toBe("idle");
  await harness.clock.advance(2000);
  expect(await fetchValidatorState(harness)).toBe("unreachable");
});

test.each([
  ["v1", "claim"],
  ["east", "probe-claim"],
])(
  "the long poll of %s lasts 60 s with heartbeats, and returns before the heartbeat timeout without them",
  async (id, route) => {
    const harness = await startHarness({ sites: ["east"] });
    for (const [silent, seconds] of [
      [false, 60],
      [true, 23],
    ]) {
      harness[id].silent = silent;
      const startedAt = harness.clock.now();
      const poll = harness.request(`POST /agent/v1/${route}`, { wait_seconds: 60 }, harness[id].token);
      const outcome = poll.then(({ body }) => [body, (harness.clock.now() - startedAt) / 1000]);
      await harness.wait(60);
      expect(await outcome).toEqual([{ attempt: null }, seconds]);
    }
  },
);
