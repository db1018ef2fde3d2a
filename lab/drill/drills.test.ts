import { expect, onTestFinished, test } from "vitest";
import { appRouter } from "../../server/api/router.ts";
import { EXAMPLE_POLICY } from "../../shared/contracts/healing.ts";
import { DrillContext } from "./drill-context.ts";
import { DRILLS } from "./drills.ts";
import { runDrill } from "./run-drill.ts";

const POLICY = { ...EXAMPLE_POLICY, silence_seconds: 30, cooldown_seconds: 150 };
const listUnmet = ({ expectations }) => expectations.filter(({ met }) => !met).map(({ what }) => what);

/** Runs a drill, and leaves its server running so that the test can query the API. */
async function runAndInspect(drill, changes) {
  const ctx = new DrillContext({ ...POLICY, mode: "enforce", owner: "noc@example.org", ...changes });
  onTestFinished(() => ctx.harness.close());
  await ctx.setUp();
  await drill.run(ctx);
  expect(listUnmet(ctx), JSON.stringify(ctx.timeline, null, 1)).toEqual([]);
  const api = await ctx.harness.runRequest(async (services) =>
    appRouter.createCaller({ services, principal: { name: "test", role: "viewer" } }),
  );
  const findDecision = async (field, value) =>
    (await api.healing.decisions.list({})).items.find((decision) => decision[field] === value);
  return { ctx, api, findDecision };
}

test.each(DRILLS.slice(1, -1))("$title", async (drill) => {
  const result = await runDrill(drill, POLICY);
  expect(listUnmet(result), JSON.stringify(result.timeline, null, 1)).toEqual([]);
  expect(result.verdict).toBe("passed");
});

test(DRILLS[0].title, async () => {
  const { ctx, api, findDecision } = await runAndInspect(DRILLS[0]);
  expect(await findDecision("outcome", "verified")).toMatchObject({ validator_id: "v1", action: "reboot" });
  expect(ctx.actions).toMatchObject([{ validator: "v1", action: "hard_reboot" }]);
  expect((await api.events.list({ type: "control_attempt" })).items).toMatchObject([
    { payload: { purpose: "proof", address: "203.0.113.1", validator_id: "v1", outcome: "checked" } },
  ]);
  expect((await api.healing.defects.list({ open: true })).items).toMatchObject([{ validator_id: "v1" }]);
});

test("an action that a crash left unrecorded is verified, and counts against max_actions", async () => {
  const { ctx, findDecision } = await runAndInspect(DRILLS[6], { max_actions: 1 });
  expect(await findDecision("outcome", "verified")).toMatchObject({
    request_id: null,
    detail: expect.stringContaining("not recorded"),
  });
  expect(await findDecision("reason", "limit_reached")).toMatchObject({ validator_id: "v2" });
  expect(ctx.actions).toHaveLength(1);
});

test(DRILLS[9].title, async () => {
  const { ctx, findDecision } = await runAndInspect(DRILLS[9]);
  expect(await findDecision("reason", "switched_off")).toMatchObject({ detail: "The file healing.off." });
  await ctx.advanceClock(POLICY.verify_seconds, () => ctx.outcomes.length > 0);
  expect(ctx.outcomes).toEqual(["verified"]);
  expect(ctx.actions).toHaveLength(1);
});

test("the first drill fails if verify_seconds is shorter than a rebuild", async () => {
  const image_id = "0b5f1c52-3d0e-4c52-9d0b-6d2f5f0c7a11";
  const result = await runDrill(DRILLS[0], { ...POLICY, action: "rebuild", image_id, verify_seconds: 30 });
  expect(result.verdict).toBe("failed");
  expect(listUnmet(result)).toEqual(["A control address passes on it and the queue shrinks"]);
  expect(result.timeline.at(-1)).toMatchObject({ source: "webhook", text: "escalation_raised: not_back" });
});

test.each([
  [{ window_seconds: 100 }, "would not reach the limit"],
  [{ window_seconds: 604_800, cooldown_seconds: 86_400 }, "25 h of simulated time"],
])("the third drill is skipped with %j", async (changes, reason) => {
  const result = await runDrill(DRILLS[2], { ...POLICY, ...changes });
  expect(result).toMatchObject({ verdict: "not_played", why_not_played: expect.stringContaining(reason) });
});
