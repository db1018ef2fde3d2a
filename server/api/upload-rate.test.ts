/** Real sockets on loopback, and the virtual clock. */
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { ADMIN_TOKEN, startHarness } from "../testing/harness.ts";
import { procedures } from "./procedures.ts";

const WINDOW_MS = 20_000;
const MIN_BYTES_PER_WINDOW = 640 * 1024;
const BODY_BYTES = 2 * 2 ** 20;
const RUN_BODY = Buffer.from(
  JSON.stringify({ addresses: ["203.0.113.1"], profile: "self-check" }).padEnd(BODY_BYTES),
);
const LARGE_BODY_PATHS = procedures
  .filter(({ large }) => large)
  .flatMap(({ route, path }) => [route.split(" ")[1], `/trpc/${path}`]);

async function startServer() {
  const harness = await startHarness();
  const serverUrl = await harness.app.listen({ host: "127.0.0.1", port: 0 });

  /** Resolves when the server has received the headers. */
  async function startUpload(path, headers = { "content-length": BODY_BYTES }) {
    const outgoing = request(serverUrl + path, {
      method: "POST",
      headers: { authorization: `Bearer ${ADMIN_TOKEN}`, "content-type": "application/json", ...headers },
    });
    onTestFinished(() => void outgoing.destroy());
    const response = new Promise((resolve) => outgoing.on("response", resolve)).then(async (message) => ({
      status: message.statusCode,
      body: await json(message),
    }));
    outgoing.on("error", () => {}).flushHeaders();
    const [{ socket }] = await once(harness.app.server, "request");
    await harness.clock.advance(0);
    /** Resolves when the server has read `chunk`. */
    async function sendChunk(chunk) {
      const expectedBytes = socket.bytesRead + chunk.length;
      outgoing.write(chunk);
      await vi.waitUntil(() => socket.bytesRead >= expectedBytes, { interval: 1, timeout: 30_000 });
    }
    return { outgoing, socket, response, sendChunk };
  }
  return { clock: harness.clock, startUpload };
}

test.each(LARGE_BODY_PATHS)("%s rejects 9 bytes every 5 s, and the waiting submit proceeds", async (path) => {
  const { clock, startUpload } = await startServer();
  const slow = await startUpload(path);
  const closed = once(slow.socket, "close");
  const waiting = await startUpload("/admin/runs");
  waiting.outgoing.end(RUN_BODY);
  for (let elapsedMs = 0; elapsedMs < WINDOW_MS; elapsedMs += 5000) {
    await slow.sendChunk(" ".repeat(9));
    await clock.advance(5000);
  }

  const code = "upload_too_slow";
  const message = expect.stringContaining("36 bytes arrived in 20 s, and the minimum rate is 32 KB/s");
  const error = path.startsWith("/trpc/") ? { message, data: { error_code: code } } : { message, code };
  expect(await slow.response).toMatchObject({ status: 408, body: { error } });
  await closed;
  expect(await waiting.response).toMatchObject({ status: 200, body: { accepted: 1 } });
});

test.each([
  ["a JSON body", { "content-length": BODY_BYTES }],
  ["a chunked body", { "transfer-encoding": "chunked" }],
  ["a file", { "content-length": BODY_BYTES, "content-type": "application/octet-stream" }],
])("%s is rejected when it falls 1 byte below the minimum after a fast start", async (_, headers) => {
  const { clock, startUpload } = await startServer();
  const upload = await startUpload("/admin/lists/preview", headers);
  for (const byteCount of [2 * MIN_BYTES_PER_WINDOW, MIN_BYTES_PER_WINDOW - 1]) {
    await upload.sendChunk(" ".repeat(byteCount));
    await clock.advance(WINDOW_MS);
  }
  expect((await upload.response).status).toBe(408);
});

test("an upload at the minimum rate is accepted, and a queued upload's window starts when it is read", async () => {
  const { clock, startUpload } = await startServer();
  const first = await startUpload("/admin/runs");
  const second = await startUpload("/admin/runs");
  let offset = 0;
  for (; offset + MIN_BYTES_PER_WINDOW < BODY_BYTES; offset += MIN_BYTES_PER_WINDOW) {
    await first.sendChunk(RUN_BODY.subarray(offset, offset + MIN_BYTES_PER_WINDOW));
    await clock.advance(WINDOW_MS);
  }
  first.outgoing.end(RUN_BODY.subarray(offset));
  expect((await first.response).status).toBe(200);

  await clock.advance(WINDOW_MS - 1);
  await second.sendChunk(" ");
  await clock.advance(1);
  expect(await second.response).toMatchObject({ status: 408 });
});
