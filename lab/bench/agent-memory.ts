import { type Benchmark, formatInteger } from "./measurement.ts";
import { readMemoryMb, withCleanUp } from "./programs.ts";
import { startAgent } from "./real-agent.ts";
import { startServerUnderTest } from "./server-under-test.ts";

const SAMPLE_COUNT = 5;
/** The resident size varies by a few megabytes between garbage collections. */
const MAX_GROWTH_MB = 5;

export const measureAgentMemory: Benchmark = ({ quick }) =>
  withCleanUp(async (defer) => {
    const attempts = quick ? 500 : 10_000;
    const server = await startServerUnderTest(defer);
    const agent = await startAgent(defer, server, { slots: 8 });
    const { targetUrl } = server.external;
    await server.api.profiles.put.mutate({
      name: "web",
      checks: [
        { id: "port", kind: "tcp", host: "127.0.0.1", port: Number(new URL(targetUrl).port) },
        { id: "page", kind: "http", url: targetUrl, min_bytes: 65_536 },
      ],
    });

    const sizes: number[] = [];
    while (sizes.length < SAMPLE_COUNT) {
      await server.waitUntilPassed(await server.submitRun(attempts / SAMPLE_COUNT, "web"));
      sizes.push(readMemoryMb(agent, "VmRSS"));
    }
    const peak = readMemoryMb(agent, "VmHWM");
    const growth = (sizes.at(-1) ?? 0) - Math.max(...sizes.slice(0, 2));
    return [
      {
        name: `One agent with 8 slots, ${formatInteger(attempts)} attempts`,
        measured: `${sizes.map(formatInteger).join(", ")} MB after each fifth; peak ${formatInteger(peak)} MB`,
        target: "under 100 MB and flat",
        met: peak < 100 && growth < MAX_GROWTH_MB,
      },
    ];
  });
