import { expect, test } from "vitest";
import { getIp, getIpRange, startHarness } from "../testing/harness.ts";

const FIXED_IPS = ["192.0.2.11", "192.0.2.12"];

test("a last retry runs exclusively on its validator, so that another slot's address cannot make it fail", async () => {
  const harness = await startHarness({ validators: 0, settings: { max_retries: 1 } });
  const validator = await harness.addValidator("v1", FIXED_IPS);
  const finishAttempt = async (attempt) => {
    await validator.reportSelfCheck(attempt, attempt.address);
    await validator.reportResult(attempt);
  };
  await harness.submit(getIpRange(1, 4));
  for (const slot of FIXED_IPS) await validator.claim(slot);
  validator.silent = true;
  await harness.wait(40);
  expect(await harness.getRow(getIp(2))).toMatchObject({ state: "queued", retry_count: 1 });

  for (const address of getIpRange(1, 2)) {
    const attempt = await validator.claim(FIXED_IPS[0]);
    expect(attempt.address).toBe(address);
    expect(await validator.claim(FIXED_IPS[1])).toBeNull();
    await finishAttempt(attempt);
  }
  expect([
    (await validator.claim(FIXED_IPS[0])).address,
    (await validator.claim(FIXED_IPS[1])).address,
  ]).toEqual(getIpRange(3, 4));
});
