/** The commands that need no server. */
import { once } from "node:events";
import { truncateSync } from "node:fs";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { getFreePort } from "../lab/free-port.ts";
import { createTerminal } from "./testing/ipvet.ts";

const { ipvet, json, start, write } = createTerminal();

describe("submit --dry-run", () => {
  test("joins files, standard input and ranges in order, with one set of exclusions", async () => {
    write("a.csv", "Fixed IP;Floating IP\r\n10.0.0.1;203.0.113.9\r\n10.0.0.2;203.0.113.1\r\n");
    const { status, value, err } = await json("submit a.csv - 203.0.113.0/30 !203.0.113.2 --dry-run", {
      input: "198.51.100.7\n",
    });
    expect(value.addresses).toEqual([
      "203.0.113.9",
      "203.0.113.1",
      "198.51.100.7",
      "203.0.113.0",
      "203.0.113.3",
    ]);
    expect(status).toBe(0);
    expect(err).toContain('a.csv: read the column "Floating IP"');
  });

  test("reports the file and line of an invalid entry, and exits 2 without --skip-invalid", async () => {
    write("b.txt", "203.0.113.1\n203.0.113.010\n\x1b[2J\u009b\n");
    const rejected = await json("submit b.txt 2001:db8::1 --dry-run");
    expect(rejected.status).toBe(2);
    expect(rejected.value.rejected).toMatchObject([
      { file: "b.txt", line: 2, code: "padded_octet" },
      { file: "b.txt", line: 3 },
      { file: null, line: 2, code: "ipv6" },
    ]);
    expect(rejected.err).toContain("b.txt, line 2");
    expect(`${rejected.out}${rejected.err}`.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
    expect(await ipvet("submit b.txt --dry-run --skip-invalid")).toMatchObject({
      status: 0,
      out: "203.0.113.1\n",
    });
  });

  test("never skips a missing file as an invalid entry", async () => {
    const { status, err } = await ipvet("submit 203.0.113.1 2027.txt --dry-run --skip-invalid");
    expect([status, err]).toEqual([2, "error: Cannot read 2027.txt: no such file or directory.\n"]);
  });

  test("rejects a file over 64 MB, and oversized standard input before its end", async () => {
    truncateSync(write("big.txt", ""), 2 ** 33);
    expect(await ipvet("submit big.txt --dry-run")).toMatchObject({
      status: 2,
      err: expect.stringContaining("64 MB"),
    });
    const { child, ended } = start("submit - --dry-run", { input: null });
    child.stdin.write(Buffer.alloc(65 * 2 ** 20, " "));
    expect(await ended).toMatchObject({
      status: 2,
      err: expect.stringContaining("standard input: it is larger"),
    });
  });

  test("exits 0 when standard output is closed", async () => {
    const { child, ended } = start("submit 10.0.0.0/14 --dry-run");
    child.stdout.once("data", () => child.stdout.destroy());
    expect(await ended).toMatchObject({ status: 0, err: expect.not.stringContaining("EPIPE") });
  });
});

describe("check", () => {
  const writeProfile = (...checks) => write("p.json", JSON.stringify({ name: "p", checks }));
  const blocklist = { id: "own", kind: "blocklist", file: write("drop.txt", "203.0.113.2\n") };

  test("runs server-side checks on each address", async () => {
    writeProfile(blocklist);
    const { status, value } = await json("check 203.0.113.1-2 --profile p.json");
    expect(status).toBe(1);
    expect(value).toMatchObject([
      { address: "203.0.113.1", result: "pass", checks: [{ id: "own", status: "pass" }] },
      { address: "203.0.113.2", result: "fail", checks: [{ id: "own", reason: "blocklist_listed" }] },
    ]);
  });

  test("runs only the outbound checks without an address, and reports a failure as fail", async () => {
    const listener = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    await once(listener, "listening");
    onTestFinished(() => void listener.close());
    const createTcpCheck = (port) => ({ id: "out", kind: "tcp", host: "127.0.0.1", port });

    writeProfile(createTcpCheck(listener.address().port), blocklist, { id: "in", kind: "inbound_tcp" });
    expect(await json("check --profile p.json")).toMatchObject({
      status: 0,
      value: [{ address: null, result: "pass", checks: [{ id: "out" }] }],
      err: "Skipped, because no address is specified: own, in.\n",
    });
    writeProfile(createTcpCheck(await getFreePort()));
    expect(await json("check --profile p.json")).toMatchObject({ status: 1, value: [{ result: "fail" }] });
  });

  test("does not pass an address whose inbound check it could not run", async () => {
    writeProfile({ id: "in", kind: "inbound_tcp" });
    const { status, value } = await json("check 203.0.113.1 --profile p.json");
    expect([status, value[0].result, value[0].reason]).toEqual([1, "inconclusive", "no_site"]);
  });
});

test.each([
  ["submit --no-such-flag", 2, "unknown option"],
  ["runs cancel", 2, "missing required argument"],
  ["runs puase 1", 2, "runs has no command puase"],
  ["status", 2, "Set IPVET_SERVER"],
  ["status 203.0.113", 2, "run's number"],
  ["status --server http://192.0.2.1", 2, "--insecure"],
  ["recheck", 2, "--all"],
  ["recheck --run 1 --run 2", 2, "only once"],
  ["export ", 2, "An argument is empty"],
  ["settings set max_retries=1 max_retries=2", 2, "given twice"],
  ["settings set max_retries=21", 2, "max_retries: must be a whole number from 0 to 20"],
  ["user list --data-dir mistyped", 2, "There is no ipvet database"],
])("ipvet %s exits %i", async (line, status, message) => {
  expect(await ipvet(line)).toEqual({ status, out: "", err: expect.stringContaining(message) });
});

test("an unreachable server exits 3 and prints the cause", async () => {
  const variables = { IPVET_SERVER: `http://127.0.0.1:${await getFreePort()}`, IPVET_TOKEN: "t" };
  expect(await ipvet("status", { with: variables })).toMatchObject({
    status: 3,
    err: expect.stringContaining("ECONNREFUSED"),
  });
});
