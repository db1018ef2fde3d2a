/** List uploads over real HTTP sockets. */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { startTestEnvironment } from "../../lab/environment/environment.ts";
import { MAX_LIST_BYTES, MAX_RUN_ADDRESSES } from "../../shared/contracts/limits.ts";
import { parseJsonWithinLimits } from "./json-limits.ts";

const FILE_TYPE = "application/octet-stream";
const JSON_TYPE = "application/json";
const PREVIEW_PATHS = ["/admin/lists/preview", "/trpc/lists.preview"];
const MB = 2 ** 20;

const parseListBody = (json) => parseJsonWithinLimits(Buffer.from(json), true);

async function setUp() {
  const environment = await startTestEnvironment();
  onTestFinished(environment.close);
  const { token } = await environment.api.tokens.create.mutate({ name: "lists", role: "operator" });
  const buildOptions = (type, extraHeaders = {}) => ({
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": type, ...extraHeaders },
  });
  return {
    async post(path, body, type = FILE_TYPE) {
      const response = await fetch(environment.server.url + path, {
        ...buildOptions(type),
        body,
        duplex: "half",
      });
      const value = await response.json();
      return { status: response.status, ...(value.result?.data ?? value.error ?? value) };
    },
    /** Sends only the headers. */
    sendHeaders(path, type, bytes, extraHeaders = {}) {
      const upload = request(
        environment.server.url + path,
        buildOptions(type, { "content-length": bytes, ...extraHeaders }),
      );
      onTestFinished(() => void upload.destroy());
      upload.on("error", () => {}).flushHeaders();
      return upload;
    },
  };
}

test.each(PREVIEW_PATHS)("%s accepts a file as the body, with `column` in the query", async (path) => {
  const { post } = await setUp();
  const workbook = readFileSync(
    new URL("../../shared/address-lists/fixtures/workbook.xlsx", import.meta.url),
  );
  expect(await post(path, workbook)).toMatchObject({ status: 200, format: "xlsx" });
  expect(await post(`${path}?column=New`, "Old,New\n203.0.113.5,203.0.113.6")).toMatchObject({
    ranges: ["203.0.113.6"],
  });
  expect((await post(path, '{"file":"203.0.113.5"}', JSON_TYPE)).message).toContain(FILE_TYPE);
});

test.each(PREVIEW_PATHS)("%s rejects an oversized body, with or without Content-Length", async (path) => {
  const { post, sendHeaders } = await setUp();
  for (const [type, limit] of [
    [FILE_TYPE, MAX_LIST_BYTES],
    [JSON_TYPE, 32 * MB],
  ]) {
    const [{ statusCode }] = await once(sendHeaders(path, type, limit + 1), "response");
    expect(statusCode).toBe(413);
    const body = new Blob([Buffer.alloc(limit + 1)]);
    for (const payload of [body, body.stream()]) {
      const message = expect.stringContaining(`at most ${limit / MB} MB`);
      expect(await post(path, payload, type)).toMatchObject({ status: 413, message });
    }
  }
});

test("a stalled upload does not block small lists, nor large ones after its client disconnects", async () => {
  const { post, sendHeaders } = await setUp();
  const [path] = PREVIEW_PATHS;
  const stalledUploads = [1, 2].map(() => sendHeaders(path, FILE_TYPE, 2 * MB, { expect: "100-continue" }));
  await Promise.all(stalledUploads.map((upload) => once(upload, "continue")));
  expect(await post(path, "203.0.113.5")).toMatchObject({ count: 1 });
  for (const upload of stalledUploads.reverse()) upload.destroy();
  expect(await post(path, `203.0.113.5\n#${" ".repeat(2 * MB)}`)).toMatchObject({ count: 1 });
});

test("a tRPC batch on a list route has the default body limit", async () => {
  const { post } = await setUp();
  const postBatch = (text) => post("/trpc/lists.preview?batch=1", JSON.stringify({ 0: { text } }), JSON_TYPE);
  expect((await postBatch("203.0.113.5"))[0].result.data.count).toBe(1);
  expect(await postBatch(" ".repeat(MB))).toMatchObject({ status: 413 });
});

test("a body of many chunks is parsed to the same value as by JSON.parse, and malformed JSON is rejected", async () => {
  const texts = Array.from({ length: 30_000 }, (_, index) => `${index} я",]\\`);
  const body = { name: "addresses", other: ["a"], addresses: [...texts, ["b", "c"], 1, ...texts], last: [] };
  expect(await parseListBody(`${JSON.stringify(body, null, 1)}\n`)).toEqual(body);

  const long = `"${" ".repeat(100_000)}"`;
  for (const items of [`${long},]}`, `${long}}}`, `${long},${long}`, `${long},,${long}]}`, `${long}]}{}`])
    await expect(parseListBody(`{"addresses":[${items}`)).rejects.toThrow("not valid JSON");
});

test("invalid UTF-8 in a string is replaced with U+FFFD", async () => {
  expect(await parseListBody(Buffer.from('{"text":"\xc0"}', "latin1"))).toEqual({ text: "\uFFFD" });
});

test("a string of 16 MB is accepted, and one of 17 MB is rejected", async () => {
  const createText = (megabytes) => `"${"я".repeat((megabytes * MB) / 2)}"`;
  expect((await parseListBody(`{"text":${createText(16)}}`)).text.length).toBe(8 * MB);
  for (const json of [`{"text":${createText(17)}}`, `{"addresses":[${createText(17)},""]}`])
    await expect(parseListBody(json)).rejects.toThrow("16 MB in one text");
});

test("addresses may hold MAX_RUN_ADDRESSES strings, and not one more", async () => {
  const parseAddresses = (count) => parseListBody(JSON.stringify({ addresses: Array(count).fill("") }));
  expect((await parseAddresses(MAX_RUN_ADDRESSES)).addresses.length).toBe(MAX_RUN_ADDRESSES);
  await expect(parseAddresses(MAX_RUN_ADDRESSES + 1)).rejects.toMatchObject({ code: "too_large" });
});
