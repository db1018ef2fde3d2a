/** DNSBL look-ups for a /16, by a run of server-side checks and by a loop over `dig`. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { toAddress, toNumber } from "../../shared/address.ts";
import { reverseOctets } from "../../shared/checks/lookup.ts";
import { DNSBL_ZONE } from "../environment/external-services.ts";
import { type Benchmark, formatInteger, formatRatio } from "./measurement.ts";
import { withCleanUp } from "./programs.ts";
import { startServerUnderTest } from "./server-under-test.ts";

/** Each `dig` costs the same, so a sample gives its rate. */
async function measureDigRate(resolver: string, count: number): Promise<number> {
  const [host, port = ""] = resolver.split(":");
  const first = toNumber("198.18.0.0");
  const getName = (index: number) => `${reverseOctets(toAddress(first + index))}.${DNSBL_ZONE}`;
  const names = Array.from({ length: count }, (_, index) => getName(index));
  const startedAt = performance.now();
  const xargs = promisify(execFile)("xargs", ["-n1", "-P16", "dig", "-r", "+short", `@${host}`, "-p", port]);
  xargs.child.stdin?.end(names.join("\n"));
  await xargs;
  return (1000 * count) / (performance.now() - startedAt);
}

export const measureServerChecks: Benchmark = ({ quick }) =>
  withCleanUp(async (defer) => {
    const [addresses, digCount] = quick ? [4096, 128] : [65_536, 2048];
    const server = await startServerUnderTest(defer);
    const { resolver } = server.external;
    await server.api.profiles.put.mutate({
      name: "dnsbl",
      checks: [{ id: "spam", kind: "dnsbl", zone: DNSBL_ZONE, resolver, rate_per_second: 100_000 }],
    });
    const durationMs = await server.waitUntilPassed(await server.submitRun(addresses, "dnsbl"));
    const rate = (1000 * addresses) / durationMs;
    const digRate = await measureDigRate(resolver, digCount);
    return [
      {
        name: `Server-side checks of ${formatInteger(addresses)} addresses`,
        measured: `${(durationMs / 1000).toFixed(1)} s, ${formatInteger(rate)} a second: ${formatRatio(rate / digRate)}`,
        baseline: `\`dig\`, 16 at a time: ${formatInteger(digRate)} a second`,
        target: "at least 10×",
        met: rate >= 10 * digRate,
      },
    ];
  });
