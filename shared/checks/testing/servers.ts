/** Local servers and files for one test; each is cleaned up when the test ends. */
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startDnsServer } from "../../../lab/dns-server.ts";
import { checkReport } from "../../contracts/check-result.ts";
import { hostNetwork } from "../../network.ts";
import { checkSchema, runCheck } from "../index.ts";
import { createServerCheckRunner } from "../server-check-runner.ts";

export async function listenOnFreePort(server, host = "127.0.0.1") {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, host), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

export const startTcpServer = (onConnection = () => {}) => listenOnFreePort(createServer(onConnection));
export const startHttpServer = async (onRequest) =>
  `http://127.0.0.1:${await listenOnFreePort(createHttpServer(onRequest))}`;

export async function getClosedPort() {
  const server = createServer();
  const port = await listenOnFreePort(server);
  await once(server.close(), "close");
  return port;
}

export async function startTestDnsServer(respond) {
  const server = await startDnsServer(respond);
  onTestFinished(server.close);
  return server.resolver;
}

export function createTempFilePath(name) {
  const directory = mkdtempSync(join(tmpdir(), "ipvet-check-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return join(directory, name);
}

/** A network that resolves only `names`, records every target address, and connects only to loopback. */
export function createRecordingNetwork(names = {}) {
  const targetAddresses = [];
  const network = {
    ...hostNetwork,
    resolve: async (name) => names[name] ?? [],
    connect(target) {
      targetAddresses.push(target.address);
      if (target.address !== "127.0.0.1") throw new Error("the test network has only loopback");
      return hostNetwork.connect(target);
    },
    async ping({ address }) {
      targetAddresses.push(address);
      return { sent: 1, received: 0 };
    },
  };
  return { network, targetAddresses };
}

export const parseCheck = (check) => checkSchema.parse({ id: "it", ...check });

/** Parses and runs a check, and validates the report against the protocol's schema. */
export const runTestCheck = async (check, context) =>
  checkReport.parse(await runCheck(parseCheck(check), context));

export function startServerCheckRunner(network?, clock?) {
  const runner = createServerCheckRunner(network, clock);
  onTestFinished(runner.close);
  return async (check, address, signal) =>
    checkReport.parse(await runner.run(parseCheck(check), address, signal));
}

export const formatVerdict = ({ status, reason }) => `${status} ${reason}`;
