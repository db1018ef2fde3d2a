import { expect, onTestFinished, test } from "vitest";
import { moveToFront, removeAddress } from "../../server/runs/edit-queue.ts";
import { recheckAddress } from "../../server/runs/recheck.ts";
import { EXAMPLE_POLICY } from "../../shared/contracts/healing.ts";
import { ACTOR } from "../simulation/harness.ts";
import { CRASH_POINTS } from "../simulation/server-process.ts";
import { DrillContext } from "./drill-context.ts";

test("the audit reports no fault under crashes, lost responses, and concurrent changes by customers and operators", async () => {
  const ctx = new DrillContext({ ...EXAMPLE_POLICY, silence_seconds: 5 });
  const { cloud, server, random } = ctx.harness;
  onTestFinished(() => ctx.harness.close());
  await ctx.setUp();
  const addresses = await ctx.submitAddresses();
  const pick = (items) => items[Math.floor(random() * items.length)];
  const pickAttachedAddress = () => pick(cloud.listAttachments())?.address ?? pick(addresses);
  // Many of these requests are rejected, or interrupted by a crash.
  const sendRequest = (request) => server.handleRequest(request).catch(() => {});
  const faults = [
    () => server.scheduleCrash(pick(CRASH_POINTS), 0),
    () => cloud.faults[pick(["lostReplies", "cutReplies", "lateWrites"])]++,
    () => cloud.customerAttach(pickAttachedAddress()),
    () => sendRequest((context) => removeAddress(context, ACTOR, pickAttachedAddress())),
    () => sendRequest((context) => recheckAddress(context, ACTOR, pickAttachedAddress())),
    () => sendRequest(({ writer }) => writer.run((tx) => moveToFront(tx, ACTOR, pick(addresses)))),
  ];

  const audits = new Set();
  for (let round = 0; round < 60; round++) {
    pick(faults)();
    await ctx.harness.clock.advance(3000);
    audits.add(await sendRequest(({ writer }) => writer.read(({ healing }) => healing.current.audited_at)));
  }
  expect(ctx.findEvents("integrity_fault_raised")).toEqual([]);
  expect(audits.size).toBeGreaterThan(20);
  expect(server.crashes).toBeGreaterThan(2);
  expect(ctx.findEvents("address_done").length).toBeGreaterThan(20);
});
