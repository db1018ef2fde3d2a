import { createServer } from "node:http";
import { expect, test } from "vitest";
import { VirtualClock } from "../lab/virtual-clock.ts";
import { VirtualSocket } from "../lab/virtual-socket.ts";
import { pollEchoes } from "./self-check.ts";
import { ADDRESS } from "./testing/scripted-server.ts";

const SHARED_ADDRESS = "198.51.100.1";
const getUrl = (index) => `http://127.0.0.1:${8000 + index}/`;

/** Polls one in-memory echo for each of `handlers`; null refuses connections. */
async function runPoll(handlers, timeoutMs) {
  const clock = new VirtualClock();
  function connect({ port }) {
    const socket = new VirtualSocket();
    const handler = handlers[port - 8000];
    clock.setTimer(0, () =>
      handler
        ? socket.connectTo((peer) => createServer(handler).emit("connection", peer))
        : socket.destroy(new Error("connect ECONNREFUSED")),
    );
    return socket;
  }
  const result = pollEchoes({
    urls: handlers.map((_, index) => getUrl(index)),
    expectedAddress: ADDRESS,
    timeoutMs,
    from: "127.0.0.1",
    clock,
    network: { connect },
    signal: new AbortController().signal,
  });
  await clock.advance(timeoutMs);
  return result;
}

/** Responds with each of `bodies` in order and then repeats the last; null never responds. */
const createEcho =
  (...bodies) =>
  (_, response) => {
    const body = bodies.length > 1 ? bodies.shift() : bodies[0];
    if (body) response.end(body);
  };

test("does not reuse a keep-alive connection, which would keep the previous source address", async () => {
  const sources = new Map();
  const echo = ({ socket }, response) => {
    if (!sources.has(socket)) sources.set(socket, sources.size < 2 ? SHARED_ADDRESS : ADDRESS);
    response.setHeader("connection", "keep-alive").end(sources.get(socket));
  };
  expect(await runPoll([echo], 4000)).toEqual({ address: ADDRESS, echo: getUrl(0) });
});

test("a query that hangs during the address switch does not delay the next", async () => {
  expect((await runPoll([createEcho(SHARED_ADDRESS, null, null, ADDRESS)], 3000)).address).toBe(ADDRESS);
});

test("queries the next echo after one that refuses the connection, hangs or returns a captcha", async () => {
  const echoes = [null, createEcho(null), createEcho(`<p>${ADDRESS}, are you human?`), createEcho(ADDRESS)];
  expect(await runPoll(echoes, 3000)).toEqual({ address: ADDRESS, echo: getUrl(3) });
});

test("returns the last address seen, or each echo's error, at the timeout", async () => {
  expect((await runPoll([createEcho("198.51.100.2", SHARED_ADDRESS)], 650)).address).toBe(SHARED_ADDRESS);
  expect(await runPoll([createEcho(null), createEcho("<html>")], 650)).toMatchObject({
    address: null,
    detail: expect.stringMatching(`^${getUrl(0)}: no response; ${getUrl(1)}: .* not a bare IPv4 address$`),
  });
});

test("returns no address if the shared address is followed only by timeouts", async () => {
  expect(await runPoll([createEcho(SHARED_ADDRESS, null)], 5500)).toMatchObject({
    address: null,
    detail: expect.stringContaining(`saw ${SHARED_ADDRESS} at first`),
  });
});
