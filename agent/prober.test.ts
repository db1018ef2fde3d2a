import { expect, test, vi } from "vitest";
import { getClosedPort, startTcpServer } from "../shared/checks/testing/servers.ts";
import { queryEcho } from "../shared/echo.ts";
import { runProber } from "./prober.ts";
import {
  createClaimResponse,
  neverRespond,
  respondInOrder,
  startAgent,
  startScriptedServer,
} from "./testing/scripted-server.ts";

test("runs probes concurrently, and connects only to the attempt's address", async () => {
  const onOutboundConnection = vi.fn();
  const createProbe = (token, ...checks) => createClaimResponse({ token, address: "127.0.0.1", checks });
  const server = await startScriptedServer({
    "probe-claim": respondInOrder([
      createProbe("slow", { kind: "inbound_tcp", port: await startTcpServer() }),
      createProbe(
        "quick",
        { id: "in", kind: "inbound_tcp", port: await getClosedPort() },
        { kind: "tcp", host: "127.0.0.1", port: await startTcpServer(onOutboundConnection) },
      ),
    ]),
  });
  startAgent(runProber, server);

  expect(await server.waitForRequest("probe-result")).toMatchObject({
    token: "quick",
    checks: [{ id: "in", reason: "inbound_refused" }],
  });
  expect(await server.waitForRequest("probe-claim", 2)).toMatchObject({ attempts: ["slow"] });
  expect(onOutboundConnection).not.toHaveBeenCalled();
});

test("the echo responds with the source address and ignores X-Forwarded-For", async () => {
  const server = await startScriptedServer({ "probe-claim": neverRespond });
  const { logEntries } = startAgent(runProber, server, { echoPort: 0, echoHost: "127.0.0.1" });
  await server.waitForRequest("probe-claim");
  const url = `http://127.0.0.1:${logEntries[0].port}/`;
  expect(await queryEcho(url, { timeoutMs: 5000 })).toBe("127.0.0.1");
  expect(await (await fetch(url, { headers: { "x-forwarded-for": "192.0.2.1" } })).text()).toBe(
    "127.0.0.1\n",
  );
});
