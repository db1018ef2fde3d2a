import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { createSelfSignedCertificate } from "../../lab/certificate.ts";
import { createRecordResolver } from "../../lab/dns-server.ts";
import { hostNetwork } from "../network.ts";
import {
  createRecordingNetwork,
  createTempFilePath,
  formatVerdict,
  getClosedPort,
  listenOnFreePort,
  runTestCheck,
  startHttpServer,
  startTcpServer,
  startTestDnsServer,
} from "./testing/servers.ts";

const runGet = (url, options, context) => runTestCheck({ kind: "http", url, ...options }, context);
const sendRedirect = (response, location) => response.writeHead(302, { location }).end();
const serveRawResponse = (bytes) => startTcpServer((socket) => socket.once("data", () => socket.end(bytes)));

test.each([
  [200, {}, "pass ok"],
  [403, {}, "fail http_status"],
  [403, { statuses: [403] }, "pass ok"],
  [200, { statuses: [204] }, "fail http_status"],
  [302, { redirects: "none", statuses: [302] }, "pass ok"],
  [302, {}, "fail http_bad_redirect"],
  [200, { body_contains: "добро" }, "pass ok"],
  [200, { body_contains: "portal" }, "fail http_body_mismatch"],
  [200, { body_excludes: "добро" }, "fail http_body_mismatch"],
  [200, { min_bytes: 1000 }, "fail http_too_short"],
])("status %i with %j is %s", async (status, options, expected) => {
  const url = await startHttpServer((_, response) =>
    response.writeHead(status, { location: `/${"x".repeat(900)}` }).end("добро пожаловать"),
  );
  expect(formatVerdict(await runGet(url, options))).toBe(expected);
});

test("each check opens a new connection from the fixed IP", async () => {
  const sockets = [];
  const url = await startHttpServer((request, response) => response.end(`${sockets.push(request.socket)}`));
  await runGet(url, {}, { from: "127.0.0.1" });
  await runGet(url, {}, { from: "127.0.0.1" });
  expect(new Set(sockets).size).toBe(2);
  expect(formatVerdict(await runGet(url, {}, { from: "192.0.2.77" }))).toBe("unknown host_fault");
});

test.each([
  ["a declared length", "content-length: 65536\r\n"],
  ["no declared length", ""],
])("a body with %s that stops after 16 KB of 64 KB is http_stalled", async (_, header) => {
  const port = await startTcpServer((socket) =>
    socket.write(`HTTP/1.1 200 OK\r\n${header}\r\n${"x".repeat(16_384)}`),
  );
  const report = await runGet(`http://127.0.0.1:${port}/`, { min_bytes: 65_536, timeout_seconds: 0.5 });
  expect(report).toMatchObject({ status: "fail", reason: "http_stalled", evidence: { bytes: 16_384 } });
});

test.each([
  ["HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nshort", "fail http_cut_off"],
  ["HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nnot a chunk", "fail http_cut_off"],
  ["HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n", "fail http_status"],
  ["SSH-2.0-OpenSSH\r\n", "fail http_malformed"],
  ["", "fail connection_reset"],
])("the response %j is %s", async (bytes, expected) => {
  expect(formatVerdict(await runGet(`http://127.0.0.1:${await serveRawResponse(bytes)}/`))).toBe(expected);
});

test("times out without a response, and stops reading an endless body at the limit", async () => {
  expect(formatVerdict(await runGet(await startHttpServer(() => {}), { timeout_seconds: 0.2 }))).toBe(
    "fail connection_timeout",
  );
  const endlessUrl = await startHttpServer((_, response) => response.write(Buffer.alloc(3 * 2 ** 20)));
  expect(formatVerdict(await runGet(endlessUrl))).toBe("pass ok");
});

test("follows a same-domain redirect, fails a cross-domain one, and records the chain", async () => {
  const { port } = new URL(
    await startHttpServer(({ url }, response) =>
      url === "/page" ? response.end() : sendRedirect(response, `http:/${url}:${port}/page`),
    ),
  );
  const loopback = ["127.0.0.1"];
  const { network } = createRecordingNetwork({
    "example.co.uk": loopback,
    "www.example.co.uk": loopback,
    "blocked.co.uk": loopback,
  });
  const getRedirect = (host, options) => runGet(`http://example.co.uk:${port}/${host}`, options, { network });

  expect(formatVerdict(await getRedirect("www.example.co.uk"))).toBe("pass ok");
  expect(formatVerdict(await getRedirect("blocked.co.uk", { redirects: "any" }))).toBe("pass ok");
  expect(await getRedirect("blocked.co.uk")).toMatchObject({
    status: "fail",
    reason: "http_redirected_away",
    evidence: { chain: [{ status: 302 }, { url: `http://blocked.co.uk:${port}/page` }] },
  });
});

test("passes with large headers, an unescaped location and a server that compresses by default", async () => {
  const url = await startHttpServer(({ url, headers }, response) => {
    response.setHeader("content-security-policy", "x".repeat(40_000));
    if (url === "/") return sendRedirect(response, Buffer.from("/вход").toString("latin1"));
    response.end(headers["accept-encoding"] === "identity" ? decodeURI(url) : "compressed");
  });
  expect(formatVerdict(await runGet(url, { body_contains: "/вход" }))).toBe("pass ok");
});

test.each([
  ["a page", (url, response) => response.end(`no ${url}, no ${encodeURIComponent(url)}`)],
  ["a query", (url, response) => sendRedirect(response, url)],
  ["a path", (url, response) => sendRedirect(response, `http://example.org/${encodeURIComponent(url)}`)],
  ["a login", (_, response) => sendRedirect(response, "http://me:secret@example.org/?session=secret")],
  ["a bad location", (url, response) => sendRedirect(response, `ftp://me:secret@example.org${url}`)],
])(
  "sends the query, and masks it in the evidence when the web server repeats it in %s",
  async (_, respond) => {
    const requestedUrls = [];
    const site = await startHttpServer(
      ({ url }, response) => requestedUrls.push(url) && respond(url, response),
    );
    const query = "?key=first-secret%2Fsecond_secret&baresecret==";
    const { status, evidence } = await runGet(
      `${site}/${query}`,
      { body_contains: "portal" },
      createRecordingNetwork(),
    );
    expect([status, requestedUrls[0], evidence.chain[0].url]).toEqual(["fail", `/${query}`, `${site}/?***`]);
    expect(JSON.stringify(evidence)).not.toContain("secret");
  },
);

test("a target with A and AAAA records fails when IPv4 is blocked, after a redirect too", async () => {
  const port = await getClosedPort();
  const server = await startTestDnsServer(
    createRecordResolver([
      { name: "dual.example.org", type: "A", data: "127.0.0.1" },
      { name: "dual.example.org", type: "AAAA", data: "::1" },
    ]),
  );
  const { network, targetAddresses } = createRecordingNetwork();
  network.resolve = (name) => hostNetwork.createResolver({ server }).resolve4(name);
  const dualStackUrl = `http://dual.example.org:${port}/`;
  const redirectPort = await listenOnFreePort(
    createServer((_, response) => sendRedirect(response, dualStackUrl)),
  );

  expect(formatVerdict(await runGet(dualStackUrl, {}, { network }))).toBe("fail connection_refused");
  expect(formatVerdict(await runGet(`http://dual.example.org:${redirectPort}/`, {}, { network }))).toBe(
    "fail connection_refused",
  );
  expect(targetAddresses).toEqual(["127.0.0.1", "127.0.0.1", "127.0.0.1"]);
  expect(await hostNetwork.resolve("localhost")).not.toContain("::1");
});

test.each(["169.254.0.7", "0xa9fe0007", "inner.example.org", "[::ffff:169.254.0.7]"])(
  "does not follow a redirect to %s",
  async (host) => {
    const { network, targetAddresses } = createRecordingNetwork({ "inner.example.org": ["169.254.0.7"] });
    const url = await startHttpServer((_, response) => sendRedirect(response, `http://${host}/`));
    const report = await runGet(url, { redirects: "any" }, { network });
    expect(formatVerdict(report)).toBe(
      host.startsWith("[") ? "unknown name_not_resolved" : "unknown link_local_refused",
    );
    expect(targetAddresses).toEqual(["127.0.0.1"]);
  },
);

test("verifies the TLS certificate against the requested host name", async () => {
  const { key, cert } = createSelfSignedCertificate(
    dirname(createTempFilePath("cert.pem")),
    "DNS:example.org",
  );
  const ca_pem = readFileSync(cert, "utf8");
  const port = await listenOnFreePort(
    createTlsServer({ key: readFileSync(key), cert: ca_pem }, ({ url, socket }, response) =>
      url === "/" && socket.servername === "example.org" ? response.end() : response.write("x"),
    ),
  );
  const context = createRecordingNetwork({
    "example.org": ["127.0.0.1"],
    "example.org.": ["127.0.0.1"],
    "example.net": ["127.0.0.1"],
  });
  const shortTimeout = { ca_pem, timeout_seconds: 0.5 };

  expect(formatVerdict(await runGet(`https://example.org:${port}/`, { ca_pem }, context))).toBe("pass ok");
  expect(formatVerdict(await runGet(`https://example.org.:${port}/`, { ca_pem }, context))).toBe("pass ok");
  expect(formatVerdict(await runGet(`https://example.net:${port}/`, { ca_pem }, context))).toBe(
    "fail tls_failed",
  );
  expect(formatVerdict(await runGet(`https://example.org:${port}/`, {}, context))).toBe("fail tls_failed");
  expect(formatVerdict(await runGet(`https://example.org:${port}/stall`, shortTimeout, context))).toBe(
    "fail http_stalled",
  );
  const timeoutReport = await runGet(`https://example.org:${await startTcpServer()}/`, shortTimeout, context);
  expect(timeoutReport).toMatchObject({
    reason: "tls_failed",
    evidence: { error: "timed out waiting for a response" },
  });
});
