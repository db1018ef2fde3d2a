import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ZipFile } from "yazl";
import { toAddress, toNumber } from "../address.ts";
import { MAX_LIST_BYTES, MAX_REJECTIONS_KEPT, MAX_RUN_ADDRESSES } from "../contracts/limits.ts";
import { CHUNK_BYTES } from "./chunks.ts";
import {
  formatRanges,
  iterateAddresses,
  iterateInSpreadOrder,
  mergeLists,
  readList,
  readTexts,
} from "./read.ts";
import { checkRowCount } from "./row-count.ts";
import { createSharedStringRow, createWorkbook } from "./testing/workbook.ts";
import { openSheets } from "./xlsx-reader.ts";

const readFixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));
const listAddresses = (list) => [...iterateAddresses(list)];
const [A, B, FIXED] = ["203.0.113.5", "203.0.113.6", "192.0.2.40"];
const generateAddresses = (count) =>
  Array.from({ length: count }, (_, index) => toAddress(toNumber("10.0.0.0") + index * 2));

test.each(Object.entries(JSON.parse(readFixture("expected.json"))))("reads %s", async (name, expected) => {
  const list = await readList(readFixture(name));
  expect(listAddresses(list)).toEqual(expected.addresses);
  expect(list.rejected.map(({ line }) => line)).toEqual(expected.rejected_lines ?? []);
});

test.each([
  ["CR line endings", `${A}\r${B}\r`],
  ["quotes and invisible characters", `"${A}",\u00a0\u200b${B}\u200e`],
  ["a single column with a header", `IP address\n${A}\n${B}`],
  [
    "a header in a Windows code page",
    Buffer.from(`\xc0\xe4\xf0\xe5\xf1;\xc8\xec\xff\n${A};a\n${B};b`, "latin1"),
  ],
  ["Excel's separator line and text cells", `sep=;\nIP;Note\n="${A}";a\n="${B}";b`],
  ["a column of row numbers", `#,IP\n1,${A}\n2,${B}`],
  ["no header", `web,${A}\ndb,${B}`],
  ["a header in a comment", `# floating_ip,fixed_ip\n${A},${FIXED}\n${B},${FIXED}`],
  ["unknown headers", `Name,Where,Comment\nweb,${A},${FIXED}\ndb,${B},`],
  ["the fixed IP first", `fixed_ip\tfloating_ip\n${FIXED}\t${A}\n\t${B}`],
  ["headers and cells separated by one space", `floating_ip fixed_ip\n${A} ${FIXED}\n${B} ${FIXED}`],
  ["a comment of two lines", `IP,Note\n${A},"was\n${FIXED}"\n${B},`],
  ["two concatenated files", `IP,Note\n${A},a\nIP,Note\n${B},b`],
  ["Markdown", `| IP | Note |\n|:--|--|\n| ${A} | a |\n| ${B} | |`],
  ["aligned columns", `Name   Public IP     Fixed IP\n       ${A}   ${FIXED}\nweb 2  ${B}`],
  ["two columns of -f value", `${A} ${FIXED}\n${B} None`],
  [
    "Neutron's JSON",
    JSON.stringify({
      floatingips: [A, B].map((ip) => ({ fixed_ip_address: FIXED, floating_ip_address: ip })),
    }),
  ],
  [
    "NetBox's JSON",
    JSON.stringify({
      results: [A, B].map((ip) => ({
        display: `${ip}/31`,
        address: `${ip}/31`,
        vrf: null,
        nat_inside: { address: FIXED },
      })),
    }),
  ],
  ["NetBox's ranges", `Start address,End address,Size\n${A}/24,${B}/24,2`],
  ["a netmask in a column of its own", `Network,Gateway,Mask\n${A},${FIXED},255.255.255.255\n${B},,/32`],
  ["a host's netmask", `IP,Subnet,Gateway\n${A},255.255.255.0,${FIXED}\n${B},255.255.255.0,`],
  ["numbers that are not masks", `IP,Network,Count,Lease length\n${A},40,8,36\n${B},31,4,12`],
  ["bullets, numbers and a trailing period", `> - ${A}\n 12. ${B}.`],
  ["a pasted email", `Hello,\n\nhere are the addresses:\n• ${A}\n"${B}", '${A}'`],
  ["quoted cells in one column", `"IP"\n"${A}"\n="${B}"`],
  ["Python's repr output", `[{'ip': '${A}', 'port': None},\n {'ip': '${B}', 'port': None}]`],
  ["values that begin with #", `Ticket,IP\n#101,${A}\n#old,${FIXED}\n#N/A,${B}`],
  ["JSON lines", `{"ip":"${A}"}\n{"ip":"${B}"}\n`],
  ["a JSON list", `["${A}-6"]`],
  ["ANSI colors and a Markdown fence", `\`\`\`text\n| \x1b[1mIP\x1b[0m |\n| ${A} |\n| ${B} |\n\`\`\``],
  ["a YAML list with an exclusion", `---\naddresses:\n  - ${A}-7 # ours\n  - !203.0.113.7\n`],
])("reads %s", async (_, input) => {
  const list = await readList(input);
  expect([listAddresses(list), list.rejected]).toEqual([[A, B], []]);
});

test.each([
  ["203.0.113.010", "padded_octet"],
  ["203.0.113.5-256", "octet_too_big"],
  ["203.0.113", "octet_count"],
  ["2.03E+11", "spreadsheet_number"],
  ["203000113005", "spreadsheet_number"],
  ["fe80::1", "ipv6"],
  ["ip.example.org", "host_name"],
  ["203.0.113.9 - 2", "reversed_range"],
  ["203.0.113.0/33", "prefix_length"],
  ["203.0.113.5 /24", "ambiguous_prefix"],
  ["10.0.0.0/11", "range_too_large"],
  ["223.255.255.255-224.0.0.1", "multicast"],
  ["169.254.0.1", "link_local"],
  ["255.255.255.0", "reserved"],
  ["\uFFFD\uFFFD", "not_utf8"],
  ["was 198.51.100.7", "not_an_address"],
])("rejects %s as %s", async (text, code) => {
  const list = await readList(`${A}\n${text}`);
  expect(listAddresses(list)).toEqual([A]);
  expect(list.rejected).toMatchObject([{ line: 2, text, code }]);
});

test("accepts an address and rejects the words after it as trailing_words", async () => {
  const list = await readList(`${A}\n${B} do not use`);
  expect(listAddresses(list)).toEqual([A, B]);
  expect(list.rejected).toMatchObject([{ line: 2, text: `${B} do not use`, code: "trailing_words" }]);
});

test.each([
  [`!${A} to ${B}`, 1],
  [`!${A} the gateway`, 0],
])("words after an exclusion may be skipped unless they name an address: %s", async (line, count) => {
  expect(await readList(`203.0.113.0/24\n${line}`)).toMatchObject({
    rejected: [{ text: line }],
    rejected_exclusions: count,
  });
});

test.each(["Hi team,", "Hi team,\n\nplease test these:", "Hello, team,", "Hi, please test these:"])(
  "an email that begins with %j is read as free text",
  async (greeting) => {
    const list = await readList(`${greeting}\n${A}, ${B}\n203.0.113.99`);
    expect([list.format, listAddresses(list)]).toEqual(["text", [A, B, "203.0.113.99"]]);
    expect(list.rejected[0]).toMatchObject({ line: 1, code: "not_an_address" });
  },
);

test.each([`Old,New,\n${A},${B},`, `Old, New\n${A}, ${B}`, `VIP, spare, gateway:\n${A}, ${B}, ${B}`])(
  "%j is read as a table with ambiguous columns",
  (table) => expect(readList(table)).rejects.toThrow("Several columns"),
);

describe("tables", () => {
  test("require --column when two columns are ambiguous, and accept a header or a number", async () => {
    const table = `Old,New\n${A},${B}`;
    await expect(readList(table)).rejects.toThrow(/"Old", "New".*--column/);
    expect(listAddresses(await readList(table, { column: "new" }))).toEqual([B]);
    expect(listAddresses(await readList(table, { column: "1" }))).toEqual([A]);
    await expect(readList(table, { column: "IP" })).rejects.toThrow('no column "IP"');
  });

  test("detect a second address column after the sample", async () => {
    await expect(readList(`Old,New\n${generateAddresses(30_000).join(",\n")},${B}`)).rejects.toThrow(
      "Several columns",
    );
  });

  test.each([`IP, March\n${A}, ${B}, 203.0.113.7`, `IP addresses, March\n${A}, ${B}`])(
    "do not drop addresses in columns without a header in %j",
    async (text) => {
      await expect(readList(text)).rejects.toThrow("Several columns");
    },
  );

  test.each([
    "Network,Mask\n203.0.113.16,255.255.255.248",
    "Prefix length;Note;Subnet\n29;a;203.0.113.16",
    "Адрес\tМаска\n203.0.113.16\t/29",
    "Subnet,CIDR\n203.0.113.16,29",
    "Network,Mask,Size\n203.0.113.16/29,255.255.255.248,8",
    "ripencc|NL|ipv4|203.0.113.16|3|20200101|allocated\nripencc|NL|ipv4|203.0.113.19|5|20200101|assigned",
  ])("join a network and its mask in %j", async (text) => {
    expect(await formatRanges(await readList(text))).toEqual(
      await formatRanges(await readList("203.0.113.16/29")),
    );
  });

  test.each([
    ["IP,Note\n203.0.113.1,a\n#REF!,b", "formula_error"],
    ["Start,Count\n203.0.113.16,8", "size_apart"],
    ['[{"network":"203.0.113.16","prefix_length":29}]', "size_apart"],
    ["Network,Mask\n203.0.113.0,/29\n203.0.113.16,255.0.255.0", "prefix_length"],
  ])("reject the invalid cells of %j", async (text, code) => {
    const list = await readList(text);
    expect(listAddresses(list)).not.toContain("203.0.113.16");
    expect(list.rejected).toMatchObject([{ code }]);
  });

  test("report the encoding when the headers are not UTF-8", async () => {
    const file = Buffer.from(`\xc2\xed\xe5\xf8 IP;\xc2\xed\xf3\xf2\xf0 IP\n${A};${FIXED}`, "latin1");
    await expect(readList(file)).rejects.toThrow(/number 2.*not in UTF-8/);
  });

  test.each([`${A};example.org`, `example.org, fe80::1\n${A}, ${B}`])(
    "are not detected in %j",
    async (text) => {
      expect((await readList(text)).rejected[0]).toMatchObject({ line: 1, code: "host_name" });
    },
  );

  test("never fall back to the fixed IP", async () => {
    await expect(readList(`Name,Fixed IP Address\nweb,${FIXED}`)).rejects.toThrow("not floating IPs");
  });

  test("read an address with host bits as one host, and a prefix as all its addresses", async () => {
    expect(listAddresses(await readList(`IP\n${A}/24\n198.51.100.0/31`))).toEqual([
      A,
      "198.51.100.0",
      "198.51.100.1",
    ]);
  });

  test("reject a first row that a spreadsheet converted to a number", async () => {
    const list = await readList(`IP;Note\n203,000,113,005;a\n${B};b`);
    expect(list.rejected).toMatchObject([{ line: 2, code: "spreadsheet_number" }]);
  });

  test.each([
    ["CSV", (cells) => `IP,Note\r\n${cells.map((cell) => `${cell},"a\r\nb"\r\n`).join("")}`, 6002],
    ["JSON", (cells) => JSON.stringify(cells, null, 1), 3002],
    ["YAML", (cells) => `public:\n${cells.map((cell) => `- ${cell}\n`).join("")}fixed:\n- ${FIXED}`, 3002],
  ])("count lines across the chunks of a long %s file", async (_, serialize, line) => {
    const list = await readList(serialize([...generateAddresses(3000), "bad"]));
    expect(listAddresses(list)).toEqual(generateAddresses(3000));
    expect(list.rejected).toMatchObject([{ line, text: "bad" }]);
  });

  test("accept spaces after a closing quote, wherever a chunk ends", async () => {
    const list = await readList(`IP,Note\n${A},${'"ab" ,'.repeat(CHUNK_BYTES)}\n${B},"b" `);
    expect(listAddresses(list)).toEqual([A, B]);
  });

  test.each([
    [`IP,Note\n${A},"open\n${B},b`, "Line 2 has a quote"],
    [`[\n"${A}",\n"${B}"`, "Line 3 is not valid JSON"],
    [Buffer.from([0xd0, 0xcf, 0x11, 0xe0, 0]), "neither text nor an xlsx"],
    [readFixture("workbook.xlsx").subarray(0, 500), "not a readable xlsx"],
  ])("reject a malformed file instead of reading part of it (%#)", async (input, message) => {
    await expect(readList(input)).rejects.toThrow(message);
  });
});

describe("limits", () => {
  const tooLarge = { code: "too_large" };

  test.each([
    ["csv", "ip,fixed\n", "203.0.113.5,192.0.2.1\n", ""],
    ["yaml", "", "- ip: 203.0.113.5\n", ""],
    ["json", "[", '"203.0.113.5",', '""]'],
    ["json", "[", '{"ip":"203.0.113.5","fixed":"192.0.2.1"},', "{}]"],
    ["text", "", "203.0.113.5, ", ""],
  ])("%s with one row over the limit is rejected before parsing (%#)", async (format, head, row, tail) => {
    const createFile = (rows) => Buffer.from(head + row.repeat(rows) + tail);
    await checkRowCount(createFile(MAX_RUN_ADDRESSES), format);
    await expect(readList(createFile(MAX_RUN_ADDRESSES + 1))).rejects.toThrow("addresses, the maximum");
  });

  test("comments and blank lines are not counted as rows, and rows are counted in UTF-16 too", async () => {
    const repeatPastLimit = (text) => text.repeat(MAX_RUN_ADDRESSES + 1);
    expect((await readList(`${repeatPastLimit(`# ${B}\r\n\r\n`)}${A}`)).count).toBe(1);
    expect((await readList(`${A} # ${repeatPastLimit(`${B} `)}\n${B}`)).count).toBe(2);
    for (const head of ["", "IP\r"]) {
      const utf16File = Buffer.from(`\ufeff${head}${repeatPastLimit(`${A}\r`)}`, "utf16le");
      await expect(readList(utf16File)).rejects.toThrow("addresses, the maximum");
    }
  });

  test("a workbook's rows of addresses are counted over its sheets before any is parsed", async () => {
    const strings = ["IP", ...generateAddresses(1000)];
    const rows = strings.map((_, index) => createSharedStringRow(index, index));
    const [header, half] = [rows[0], rows.slice(1, 513).join("").repeat(1024)];
    const inline = `<row><c t="inlineStr"><is><t>${A}</t></is></c></row>`;
    const createTwoSheets = (extraRows) =>
      createWorkbook([header + half, header + half + extraRows], strings);
    expect(await openSheets(await createTwoSheets("<row><c><v>1</v></c></row>"))).toHaveLength(2);
    await expect(openSheets(await createTwoSheets(inline))).rejects.toThrow("rows of addresses");
  });

  test("a workbook's part that exceeds its declared size is rejected", async () => {
    const workbook = await createWorkbook([createSharedStringRow(0).repeat(100)], [A]);
    const sizeBeforeName = 22;
    workbook.writeUInt32LE(100, workbook.lastIndexOf("xl/0.xml") - sizeBeforeName);
    await expect(readList(workbook)).rejects.toThrow("does not have its declared size");
  });

  test("MAX_RUN_ADDRESSES addresses are accepted, and one more is rejected", async () => {
    expect((await readTexts(["10.0.0.0/12", "10.0.0.1"])).count).toBe(MAX_RUN_ADDRESSES);
    await expect(readTexts(["10.0.0.0/12", A])).rejects.toMatchObject(tooLarge);
  });

  test.each([
    ["too many bytes", () => Buffer.alloc(MAX_LIST_BYTES + 1)],
    ["too many duplicates", () => "10.0.0.0/12\n".repeat(100_000)],
    ["a line over the length limit", () => `${A},`.repeat(2_000_000)],
    [
      "a row over the size limit",
      () => createWorkbook([createSharedStringRow(0, 0, 0, 0, 0)], ["x".repeat(900_000)]),
    ],
    ["nesting over the depth limit", () => "[".repeat(100_000)],
    [
      "a zip bomb",
      () => {
        const zip = new ZipFile();
        zip.addBuffer(Buffer.alloc(30e6), "xl/workbook.xml");
        zip.end();
        return buffer(zip.outputStream);
      },
    ],
  ])("reject %s", async (_, createInput) => {
    await expect(readList(await createInput())).rejects.toMatchObject(tooLarge);
  });

  test("YAML aliases are not expanded", async () => {
    const list = await readList(`addresses:\n- &a [${A}]\n- &b [*a, *a]\n`);
    expect([list.repeated, list.rejected.map(({ text }) => text)]).toEqual([0, ["*a", "*a"]]);
  });

  test("rejections are capped and counted, and parsing aborts when most entries are invalid", async () => {
    const list = await readList("junk\n".repeat(5000));
    expect([list.rejected.length, list.rejected_count]).toEqual([MAX_REJECTIONS_KEPT, 5000]);
    await expect(readList("junk\n".repeat(100_000))).rejects.toThrow("not an address list");
  });

  test("parsing one long line yields to the event loop", async () => {
    let tickCount = 0;
    const timer = setInterval(() => tickCount++, 1);
    await readList(generateAddresses(300_000).join(","));
    clearInterval(timer);
    expect(tickCount).toBeGreaterThan(1);
  });
});

test.each(["utf8", "utf16le"])("a line ending or a character may span two chunks of %s", async (encoding) => {
  const characters = CHUNK_BYTES / (encoding === "utf8" ? 1 : 2);
  for (let padding = characters - 30; padding < characters; padding++) {
    const file = Buffer.from(`\ufeff${A} #${"x".repeat(padding)}\r\nёж\r\n${B}`, encoding);
    const list = await readList(file);
    expect([listAddresses(list), list.rejected]).toMatchObject([[A, B], [{ line: 2, text: "ёж" }]]);
  }
});

test("a long list is written as at most 10,000 texts, which parse to the same list", async () => {
  const texts = await formatRanges(await readTexts(generateAddresses(25_001)));
  expect(texts.length).toBeLessThanOrEqual(10_000);
  expect(listAddresses(await readTexts(texts))).toEqual(generateAddresses(25_001));
});

test("an exclusion applies across merged lists", async () => {
  const lists = await Promise.all([readTexts([`!${B}`]), readList(`IP\n${B}\n${A}`), readTexts([A, "junk"])]);
  const merged = await mergeLists(lists);
  expect([listAddresses(merged), merged.repeated, merged.rejected_count]).toEqual([[A], 1, 1]);
});

test("iterateInSpreadOrder yields the first addresses of each /24 first", async () => {
  const list = await readTexts(["203.0.113.1-3", "198.51.100.1-3"]);
  expect([...iterateInSpreadOrder(list, 2)].map(toAddress).join(" ")).toBe(
    "203.0.113.1 203.0.113.2 198.51.100.1 198.51.100.2 203.0.113.3 198.51.100.3",
  );
});

test("any mix of ranges, prefixes and exclusions matches a reference Set, and round-trips through formatRanges", async () => {
  const entry = fc
    .tuple(fc.nat(1000), fc.nat(6), fc.constantFrom("-", " – ", "short", "/"), fc.constantFrom("", "", "!"))
    .map(([offset, bits, form, mark]) => {
      const size = 2 ** bits;
      const start = toNumber("198.18.0.0") + offset;
      const first = form === "/" ? start - (start % size) : start;
      const last = form === "short" ? first + Math.min(size - 1, 255 - (first % 256)) : first + size - 1;
      const tail = { "/": `/${32 - bits}`, short: `-${last % 256}` }[form] ?? form + toAddress(last);
      const addresses = Array.from({ length: last - first + 1 }, (_, index) => toAddress(first + index));
      return { text: mark + toAddress(first) + tail, mark, addresses };
    });
  const separator = fc.constantFrom("\n", "\r\n", " ", ", ", ";", "\t", " # 192.0.2.1\n");
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(entry, separator)), async (parts) => {
      const getAddresses = (expectedMark) =>
        parts.flatMap(([{ mark, addresses }]) => (mark === expectedMark ? addresses : []));
      const excluded = new Set(getAddresses("!"));
      const expected = [...new Set(getAddresses(""))].filter((address) => !excluded.has(address));
      const list = await readList(parts.map(([{ text }, after]) => text + after).join(""));
      expect([listAddresses(list), list.count, list.rejected]).toEqual([expected, expected.length, []]);
      expect(listAddresses(await readTexts(await formatRanges(list)))).toEqual(expected);
    }),
    { seed: 6, numRuns: 300 },
  );
});
