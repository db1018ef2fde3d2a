/** Runs the built server under a memory limit, with the most expensive lists that it accepts. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ADMIN_TOKEN, createTerminal } from "../../cli/testing/ipvet.ts";
import { readUnitNodeOptions } from "../../lab/node-options.ts";
import { toAddress, toNumber } from "../../shared/address.ts";
import { createSharedStringRow, createWorkbook } from "../../shared/address-lists/testing/workbook.ts";
import { MAX_LIST_BYTES, MAX_RUN_ADDRESSES } from "../../shared/contracts/limits.ts";

const MEMORY_LIMIT_BYTES = 512 * 2 ** 20;
const { serve } = createTerminal();

test("concurrent maximum-size and oversized lists use less than 512 MB", async () => {
  const { url, child } = await serve("--port 0", { NODE_OPTIONS: readUnitNodeOptions("ipvet") });
  const readMemoryBytes = (field) =>
    1024 * Number.parseInt(readFileSync(`/proc/${child.pid}/status`, "utf8").split(`${field}:`)[1], 10);
  // RLIMIT_DATA includes reserved memory, which is 512 MB at startup on Node 24.
  const reservedBytes = readMemoryBytes("VmData") - readMemoryBytes("RssAnon");
  execFileSync("prlimit", [`--pid=${child.pid}`, `--data=${MEMORY_LIMIT_BYTES + reservedBytes}`]);
  async function post(path, body, type = "octet-stream") {
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, "content-type": `application/${type}` };
    const { count, error } = await (await fetch(url + path, { method: "POST", headers, body })).json();
    return count ?? error.message;
  }

  // Non-adjacent addresses form no range, and a Cyrillic letter per row doubles the decoded size.
  const addresses = Array.from({ length: MAX_RUN_ADDRESSES }, (_, index) =>
    toAddress(toNumber("10.0.0.0") + index * 2),
  );
  const buildRows = (formatRow) => addresses.map((address) => formatRow(address).padEnd(59, "x"));
  const files = [
    `ip,note\n${buildRows((address) => `${address},я`).join("\n")}`,
    `[${buildRows((address) => `{"ip":"${address}","note":"я`).join('"},')}"}]`,
    await createWorkbook([addresses.map((_, index) => createSharedStringRow(index)).join("")], addresses),
  ];
  const oversizedFile = Buffer.alloc(MAX_LIST_BYTES + 1);
  const buildRunBody = (entries) => JSON.stringify({ addresses: entries });
  expect(
    await Promise.all([
      ...[...files, `${files[0]}\n192.0.2.1`, oversizedFile].map((file) =>
        post("/admin/lists/preview", file),
      ),
      post("/admin/runs", buildRunBody(addresses), "json"),
      post("/trpc/runs.create", buildRunBody([...addresses, "192.0.2.1"]), "json"),
    ]),
  ).toEqual([
    ...files.map(() => MAX_RUN_ADDRESSES),
    ...["1,048,576 rows", "at most 64 MB", "No cloud", "1,048,576 addresses"].map((text) =>
      expect.stringContaining(text),
    ),
  ]);
  expect(readMemoryBytes("VmHWM")).toBeLessThan(MEMORY_LIMIT_BYTES);
});
