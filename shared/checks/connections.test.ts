import { getEventListeners } from "node:events";
import { writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { dirname } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createRecordResolver } from "../../lab/dns-server.ts";
import { hostNetwork } from "../network.ts";
import { serveNonce } from "./inbound-tcp.ts";
import {
  createRecordingNetwork,
  createTempFilePath,
  formatVerdict,
  getClosedPort,
  runTestCheck,
  startTcpServer,
  startTestDnsServer,
} from "./testing/servers.ts";

const host = "127.0.0.1";
const droppingNetwork = { ...hostNetwork, connect: () => new Socket() };
const createFailingNetwork = (code, message = code) => ({
  ...hostNetwork,
  connect: () => new Socket().destroy(Object.assign(new Error(message), { code })),
});

describe("tcp", () => {
  const check = { kind: "tcp", host, port: 9, timeout_seconds: 0.2 };

  test("distinguishes open, closed and filtered ports", async () => {
    expect(
      formatVerdict(await runTestCheck({ kind: "tcp", host: "localhost", port: await startTcpServer() })),
    ).toBe("pass ok");
    expect(formatVerdict(await runTestCheck({ kind: "tcp", host, port: await getClosedPort() }))).toBe(
      "fail connection_refused",
    );
    expect(formatVerdict(await runTestCheck(check, { network: droppingNetwork }))).toBe(
      "fail connection_timeout",
    );
  });

  test.each([
    ["EMFILE", "connect EMFILE", "unknown host_fault"],
    ["EPERM", "connect EPERM", "unknown host_fault"],
    ["ENETUNREACH", "connect ENETUNREACH 192.0.2.1:9 - Local (0.0.0.0:0)", "unknown host_fault"],
    ["EHOSTUNREACH", "connect EHOSTUNREACH 192.0.2.1:9", "fail target_unreachable"],
  ])("%s (%s) is %s", async (code, message, expected) => {
    expect(formatVerdict(await runTestCheck(check, { network: createFailingNetwork(code, message) }))).toBe(
      expected,
    );
  });

  test("a resolver timeout is unknown, not a failure", async () => {
    const network = { ...hostNetwork, resolve: () => new Promise(() => {}) };
    expect(formatVerdict(await runTestCheck({ ...check, host: "example.org" }, { network }))).toBe(
      "unknown name_not_resolved",
    );
  });

  test("an aborted check is unknown, and leaves no listener on the signal", async () => {
    const controller = new AbortController();
    const { signal } = controller;
    await runTestCheck({ kind: "tcp", host, port: await startTcpServer() }, { signal });
    expect(getEventListeners(signal, "abort")).toEqual([]);
    const report = runTestCheck({ ...check, timeout_seconds: 100 }, { network: droppingNetwork, signal });
    controller.abort();
    expect(formatVerdict(await report)).toBe("unknown check_interrupted");
  });
});

test.each([
  { kind: "tcp", host: "inner.example.org", port: 80 },
  { kind: "smtp", host: "inner.example.org" },
  { kind: "http", url: "http://inner.example.org/" },
  { kind: "icmp", host: "inner.example.org" },
  { kind: "inbound_tcp" },
  { kind: "inbound_icmp" },
])("$kind sends nothing to a link-local address", async (check) => {
  const { network, targetAddresses } = createRecordingNetwork({ "inner.example.org": ["169.254.0.7"] });
  expect(formatVerdict(await runTestCheck(check, { network, address: "169.254.0.7" }))).toBe(
    "unknown link_local_refused",
  );
  expect(targetAddresses).toEqual([]);
});

describe("smtp", () => {
  const runWithGreeting = async (text) =>
    runTestCheck({
      kind: "smtp",
      host,
      port: await startTcpServer((socket) => socket.write(text)),
      timeout_seconds: 0.5,
    });

  test.each([
    ["220-mx.example.org\r\n220 ready\r\n", "pass ok"],
    ["220-mx.example.org\r\n220-\r\n220-554 is only text\r\n220\r\n", "pass ok"],
    ["220 \r\n", "pass ok"],
    ["220 no line end", "fail smtp_no_greeting"],
    ["559 a code that no standard lists\r\n", "fail smtp_refused"],
    ["220-mx.example.org\r\n", "fail smtp_no_greeting"],
    ["220-mx.example.org\r\n521 go away\r\n", "fail smtp_refused"],
    ["421 busy\r\n", "fail smtp_deferred"],
    ["SSH-2.0\0\r\n", "fail smtp_no_greeting"],
    [`220-${'"'.repeat(900)}\r\n`.repeat(40), "fail smtp_no_greeting"],
  ])("evaluates greeting %#", async (text, expected) => {
    expect(formatVerdict(await runWithGreeting(text))).toBe(expected);
  });

  test("a multiline 554 greeting is smtp_refused, with its text in the evidence", async () => {
    expect(await runWithGreeting("554-Listed\r\n554 See the policy\r\n")).toMatchObject({
      status: "fail",
      reason: "smtp_refused",
      evidence: { greeting: ["554-Listed", "554 See the policy"] },
    });
  });

  test.each(["220 ready", "554 go away"])("sends only QUIT after %s", async (greeting) => {
    const received = [];
    const port = await startTcpServer((socket) =>
      socket.on("data", (data) => received.push(`${data}`)).write(`${greeting}\r\n`),
    );
    await runTestCheck({ kind: "smtp", host, port });
    expect(received).toEqual(["QUIT\r\n"]);
  });

  test("closes the connection only after the response to QUIT", async () => {
    const events = [];
    const port = await startTcpServer((socket) => {
      socket.on("end", () => events.push("closed")).write("220 ready\r\n");
      socket.on("data", () =>
        setTimeout(() => socket.write("221 bye\r\n", () => events.push("replied")), 50),
      );
    });
    expect(formatVerdict(await runTestCheck({ kind: "smtp", host, port }))).toBe("pass ok");
    await vi.waitFor(() => expect(events).toEqual(["replied", "closed"]));
  });
});

describe("dns", () => {
  const queryDns = async (respond, context) =>
    formatVerdict(
      await runTestCheck(
        {
          kind: "dns",
          name: "example.org",
          resolver: await startTestDnsServer(respond),
          timeout_seconds: 0.5,
        },
        context,
      ),
    );
  const records = createRecordResolver([{ name: "example.org", type: "A", data: "192.0.2.1" }]);

  test("passes if records are returned, and binds to the fixed IP", async () => {
    expect(await queryDns(records, { from: host })).toBe("pass ok");
    expect(await queryDns(records, { from: "192.0.2.77" })).toBe("unknown host_fault");
  });

  test.each([
    ["drop", "fail dns_no_answer"],
    ["NXDOMAIN", "fail dns_no_records"],
    ["REFUSED", "unknown resolver_refused"],
    ["SERVFAIL", "unknown resolver_failed"],
  ])("%s is %s", async (response, expected) => {
    expect(await queryDns(() => response)).toBe(expected);
  });
});

describe("ping", () => {
  /** Replaces the system's ping, which many containers cannot run, with `script`. */
  function stubPing(script) {
    const path = createTempFilePath("ping");
    if (script) writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    vi.stubEnv("PATH", dirname(path));
    onTestFinished(() => vi.unstubAllEnvs());
  }
  const noReplyScript = "echo '5 packets transmitted, 0 received, 100% packet loss'; exit 1";

  test.each([
    ["echo '1 packets transmitted, 1 received'; echo 'rtt min/avg/max/mdev = 1.0/2.5/3.0/0.1 ms'", "pass ok"],
    // BusyBox
    ["echo '1 packets transmitted, 1 packets received, 0% packet loss'", "pass ok"],
    [noReplyScript, "fail icmp_no_reply"],
    [`trap "${noReplyScript}" INT; while :; do /bin/sleep 0.05; done`, "fail icmp_no_reply"],
    ["echo 'ping: socket: Operation not permitted' >&2; exit 2", "unknown ping_broken"],
    [`echo 'ping: sendmsg: Operation not permitted' >&2; ${noReplyScript}`, "unknown ping_broken"],
    ["", "unknown ping_broken"],
  ])("a ping that runs %j is %s", async (script, expected) => {
    stubPing(script);
    expect(formatVerdict(await runTestCheck({ kind: "icmp", host, timeout_seconds: 1 }))).toBe(expected);
  });

  test("inbound_icmp fails with inbound_no_ping_reply", async () => {
    stubPing(noReplyScript);
    expect(formatVerdict(await runTestCheck({ kind: "inbound_icmp" }, { address: host }))).toBe(
      "fail inbound_no_ping_reply",
    );
  });
});

describe("inbound_tcp", () => {
  const runInboundCheck = (port, context) =>
    runTestCheck(
      { kind: "inbound_tcp", port, timeout_seconds: 0.5 },
      { address: host, nonce: "abc", ...context },
    );

  test("passes only with this attempt's nonce", async () => {
    const port = await getClosedPort();
    const stop = await serveNonce(hostNetwork, { address: host, port }, "abc");
    expect(await runInboundCheck(port)).toMatchObject({ status: "pass", evidence: { bytes: 65_540 } });
    expect(formatVerdict(await runInboundCheck(port, { nonce: "ab" }))).toBe("fail inbound_wrong_host");
    stop();
    expect(formatVerdict(await runInboundCheck(port))).toBe("fail inbound_refused");
  });

  test("distinguishes a stalled transfer from a connection timeout", async () => {
    const port = await startTcpServer((socket) => socket.write(`abc\n${"x".repeat(16_380)}`));
    expect(await runInboundCheck(port)).toMatchObject({
      reason: "inbound_stalled",
      evidence: { bytes: 16_384 },
    });
    expect(formatVerdict(await runInboundCheck(port, { network: droppingNetwork }))).toBe(
      "fail inbound_timeout",
    );
  });
});

test("an inbound check rejects a target that is not an IPv4 address", async () => {
  const { network, targetAddresses } = createRecordingNetwork();
  expect(formatVerdict(await runTestCheck({ kind: "inbound_icmp" }, { network, address: "-f" }))).toBe(
    "unknown check_error",
  );
  expect(targetAddresses).toEqual([]);
});
