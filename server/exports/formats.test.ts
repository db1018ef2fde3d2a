import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import readWorkbook from "read-excel-file/node";
import { expect, test } from "vitest";
import { toAddress } from "../../shared/address.ts";
import { iterateAddresses, readList } from "../../shared/address-lists/read.ts";
import { builtInProfiles } from "../../shared/profile.ts";
import { EXPORT_FORMATS, exportResults } from "./formats.ts";
import { writeWorkbook } from "./xlsx-writer.ts";

const UNTRUSTED_TEXT = '=HYPERLINK("x"),198.51.100.7\n<script>\u0000';
const check = { id: "spam", kind: "dnsbl", level: "required", site: null, status: "fail", reason: "listed" };
const createRow = (address, result = "fail") => ({
  address,
  result,
  reason: "check_failed",
  explanation: UNTRUSTED_TEXT,
  run_id: 1,
  finished_at: "2026-03-01T10:00:00.000Z",
  self_check_failed_on: ["v17"],
  checks: [{ ...check, evidence: { address: "127.0.0.2", floating_ip: "192.0.2.9", txt: UNTRUSTED_TEXT } }],
});
const ADDRESSES = [3, 4, 5, 6, 7, 8, 10].map((octet) => `203.0.113.${octet}`);
const ROWS = ADDRESSES.map((address, index) => createRow(address, index < 5 ? "pass" : "fail"));

async function* generatePages(rows) {
  for (let index = 0; index < rows.length; index += 3) yield rows.slice(index, index + 3);
}
async function* generateAddressPages(pages) {
  for await (const page of pages) yield page.map(({ address }) => address);
}
const createExportStream = (format, rows) =>
  exportResults(format, {
    title: "<i>",
    generatedAt: new Date(0),
    caveats: [],
    rows,
    addresses: generateAddressPages(rows),
  }).body;
const exportBuffer = (format, rows = ROWS) => buffer(createExportStream(format, generatePages(rows)));
const exportText = async (format, rows) => (await exportBuffer(format, rows)).toString();
const LIST_FORMATS = EXPORT_FORMATS.filter((format) => format !== "html");

test.each(LIST_FORMATS)("%s round-trips through readList", async (format) => {
  for (const count of [0, 1, ROWS.length]) {
    const list = await readList(await exportBuffer(format, ROWS.slice(0, count)));
    expect([[...iterateAddresses(list)], list.rejected]).toEqual([ADDRESSES.slice(0, count), []]);
  }
});

test("prefixes are the minimal exact cover", async () => {
  expect(await exportText("prefixes")).toBe(
    "203.0.113.3/32\n203.0.113.4/30\n203.0.113.8/32\n203.0.113.10/32\n",
  );
});

test("CSV escapes formulas in untrusted text", async () => {
  expect(await exportText("csv")).toContain(`,"'=HYPERLINK(`);
});

test("an independent XLSX reader parses the workbook, with untrusted text as a string", async () => {
  const [{ data }] = await readWorkbook(await exportBuffer("xlsx"));
  expect(data[1].slice(0, 5)).toEqual([
    ADDRESSES[0],
    "pass",
    "check_failed",
    '=HYPERLINK("x"),198.51.100.7 <script>',
    "spam: listed",
  ]);
});

test("rows beyond maxSheetRows continue on the next sheet", async () => {
  const rows = generatePages(ADDRESSES.map((address) => [address]));
  const file = await buffer(writeWorkbook([{ header: "address", widthCharacters: 17 }], rows, 5));
  expect((await readWorkbook(file)).map(({ data }) => data.length)).toEqual([5, 4]);
  expect([...iterateAddresses(await readList(file))]).toEqual(ADDRESSES);
});

test("a NetBox record has a mask, a status and a truncated description", async () => {
  const csv = await exportText("netbox", [{ ...createRow("203.0.113.5"), explanation: "x".repeat(300) }]);
  expect(csv).toBe(
    `address,status,description\n203.0.113.5/32,deprecated,${"ipvet: fail. ".padEnd(200, "x")}\n`,
  );
});

test("the report has correct totals, escapes markup and notes truncation", async () => {
  const report = await exportText("html");
  expect(report).toContain("Fit to use: 5 of 7.");
  expect(report).toContain("<code>203.0.113.4/30</code>");
  expect(report).toContain("127.0.0.2");
  expect(report).not.toMatch(/<script|<i>|Only the first/);
  expect(await exportText("html", [createRow("203.0.113.9", "partial")])).toMatch(
    /Partial addresses.*203.0.113.9.*spam/s,
  );
  const failedRows = Array.from({ length: 1001 }, (_, index) => createRow(toAddress(0x0a000000 + index)));
  expect(await exportText("html", failedRows)).toContain("Only the first 1,000 of 1,001");
});

test("a run's report lists its checks and caveats", async () => {
  const profile = builtInProfiles.find(({ name }) => name === "general");
  const run = { profile, created_at: 0, finished_at: null };
  const { body } = exportResults("html", {
    title: "Run 1",
    generatedAt: new Date(0),
    run,
    caveats: [{ explanation: "Left out", count: 49, addresses: ["203.0.113.1"] }],
    rows: generatePages(ROWS),
  });
  expect((await buffer(body)).toString()).toMatch(
    /Left out: 49 \(203.0.113.1, …\).*profile general.*self-check.*required<\/td><td>[A-Z]/s,
  );
});

test.each(EXPORT_FORMATS)("%s propagates an error from the row source", async (format) => {
  async function* generateFailingPages() {
    yield ROWS;
    throw new Error("database gone");
  }
  await expect(buffer(createExportStream(format, generateFailingPages()))).rejects.toThrow("database gone");
});

test.each(LIST_FORMATS)(
  "%s applies backpressure, and closes the row stream when the client disconnects",
  async (format) => {
    const PAGE_COUNT = 5000;
    const source = new EventTarget();
    let readPageCount = 0;
    async function* generateLargeExport() {
      try {
        for (; readPageCount < PAGE_COUNT; readPageCount++) {
          yield Array.from({ length: 100 }, (_, index) =>
            createRow(toAddress(0x0a000000 + readPageCount * 200 + index * 2)),
          );
        }
      } finally {
        source.dispatchEvent(new Event("closed"));
      }
    }
    const closed = once(source, "closed");
    const body = createExportStream(format, generateLargeExport());
    while (readPageCount === 0) {
      body.read();
      await setImmediate();
    }
    for (let tick = 0; tick < 2000; tick++) await setImmediate();
    body.destroy();
    await closed;
    expect(readPageCount).toBeLessThan(PAGE_COUNT / 10);
  },
);
