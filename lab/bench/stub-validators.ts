/** Stub validators that implement the agent protocol and run no checks, so that only the server is measured. */
import type { ClaimedAttempt } from "../../shared/contracts/agent.ts";
import { RawHttpClient } from "./raw-http-client.ts";
import type { ServerUnderTest } from "./server-under-test.ts";

export interface StubSlot {
  slot: string;
  token: string;
}

export async function addSlots({ cloud, api }: ServerUnderTest, validatorCount: number, slotCount: number) {
  const slots: StubSlot[] = [];
  for (let number = 1; number <= validatorCount; number++) {
    const fixedIps = Array.from({ length: slotCount }, (_, index) => `10.0.${number}.${index + 1}`);
    const port_id = cloud.addPort({ fixedIps }).id;
    const { token } = await api.validators.add.mutate({ id: `v${number}`, port_id, fixed_ips: fixedIps });
    slots.push(...fixedIps.map((slot) => ({ slot, token })));
  }
  return slots;
}

/** Reports a pass for every address that `slots` claim, until `callback` settles. */
export async function withStubValidators<Value>(
  url: string,
  slots: StubSlot[],
  callback: () => Promise<Value>,
) {
  const connections = slots.map(({ slot, token }) => ({ slot, client: new RawHttpClient(url, token) }));
  try {
    const result = callback();
    return await Promise.race([result, ...connections.map(passEveryAddress)]);
  } finally {
    for (const { client } of connections) client.close();
  }
}

/** Rejects when its connection is closed. */
async function passEveryAddress({ client, slot }: { client: RawHttpClient; slot: string }): Promise<never> {
  for (;;) {
    const claim = { slot, wait_seconds: 10 };
    const { attempt } = await client.post<{ attempt: ClaimedAttempt | null }>("/agent/v1/claim", claim);
    if (!attempt) continue;
    const report = { token: attempt.token, seen_address: attempt.address };
    await client.post("/agent/v1/self-check", report);
    await client.post("/agent/v1/result", report);
  }
}
