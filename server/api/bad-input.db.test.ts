import { expect, test } from "vitest";
import { z } from "zod";
import { EXAMPLE_POLICY } from "../../shared/contracts/healing.ts";
import { MAX_RUN_ADDRESSES } from "../../shared/contracts/limits.ts";
import { ADMIN_TOKEN, getIp, startHarness } from "../testing/harness.ts";
import { procedures } from "./procedures.ts";
import { routes } from "./routes.ts";

const JSON_TYPE = { "content-type": "application/json" };
const PASSWORD = "a long enough password";
const HTTP_CHECK = { id: "web", kind: "http", url: "http://192.0.2.80/" };

/** Each field gets the first value that its schema accepts; one field at a time is then made invalid. */
const VALID_VALUES = [1, "v1", getIp(1), PASSWORD, "viewer", "fixed", "csv", "observe", [], HTTP_CHECK];
const EXTRA_FIELDS = {
  "registry.recheck": { all: true },
  "lists.preview": { text: getIp(1) },
  "validators.register": { tag: "ipvet" },
};

const INVALID_VALUES = {
  mistyped: { a: [] },
  "a list of lists": [[1]],
  negative: -1,
  huge: 1e21,
  oversized: "x".repeat(3000),
  "with NUL": "1\0",
  "lone surrogate": "1\ud800",
};
/** Fields that are only hashed, compared, parsed as a list, or sanitized before storage. */
const FREE_TEXT_FIELDS = /^(password|current_password|token|text|detail)$/;

function* generateInvalidInputs({ name, input }) {
  const shape = (input.unwrap?.() ?? input).shape;
  const { required = [], additionalProperties } = z.toJSONSchema(input, { io: "input" });
  const findValidValue = (field) => VALID_VALUES.find((value) => shape[field].safeParse(value).success);
  const validInput = {
    ...Object.fromEntries(required.map((field) => [field, findValidValue(field)])),
    ...EXTRA_FIELDS[name],
  };
  expect(input.safeParse(validInput).error, name).toBeUndefined();

  for (const field of required) yield [field, "missing", { ...validInput, [field]: undefined }];
  if (additionalProperties === false) yield ["surplus", "unknown", { ...validInput, surplus: 1 }];
  for (const field in shape)
    for (const [defect, value] of Object.entries(INVALID_VALUES))
      if (!(typeof value === "string" && FREE_TEXT_FIELDS.test(field)))
        yield [field, defect, { ...validInput, [field]: value }];
}

/** Returns null if `route` cannot encode this input. */
function toRestRequest(route, { ...input }, field) {
  if (route.includes(`{${field}}`) && !(typeof input[field] === "string" && input[field].includes("\0")))
    return null;
  const path = route.replace(/\{(\w+)\}/g, (_, name) => {
    const value = input[name];
    delete input[name];
    return encodeURIComponent(value);
  });
  if (!route.startsWith("GET")) return [path, input];
  const definedFields = Object.entries(input).filter(([, value]) => value !== undefined);
  // A query converts -1 to a string, which is a valid cursor.
  if (field === "cursor" && input.cursor === -1) return null;
  const queryFields = definedFields.map(([name, value]) => [
    name,
    typeof value === "object" ? JSON.stringify(value) : value,
  ]);
  return [`${path}?${new URLSearchParams(queryFields)}`];
}

async function createRejectionChecker() {
  const harness = await startHarness({ sites: ["east"] });
  await harness.submit([getIp(1)]);
  await harness.call("POST /admin/healing/policies", EXAMPLE_POLICY);
  const tokens = { validator: harness.v1.token, agent: harness.v1.token, prober: harness.east.token };
  const readState = async () => [
    await harness.context.db.system.findMany(),
    await harness.context.db.event.count(),
  ];
  const initialState = await readState();
  const mismatches = [];
  return {
    async checkRejection(label, access, [route, body], expectedText, statuses = [400]) {
      const headers = body === undefined ? {} : JSON_TYPE;
      const response = await harness.request(route, body, tokens[access] ?? ADMIN_TOKEN, headers);
      const message = response.body.error?.message ?? "";
      if (!statuses.includes(response.status) || !message.includes(expectedText))
        mismatches.push(`${route.slice(0, 80)}, ${label}: ${response.status} ${message.slice(0, 100)}`);
    },
    async expectAllRejected() {
      expect(mismatches).toEqual([]);
      expect(await readState()).toEqual(initialState);
    },
  };
}

test("invalid values are rejected by field name and change no state", { timeout: 60_000 }, async () => {
  const { checkRejection, expectAllRejected } = await createRejectionChecker();
  for (const info of routes.filter(({ input }) => input))
    for (const [field, defect, input] of generateInvalidInputs(info)) {
      const request = toRestRequest(info.route, input, field);
      if (request) await checkRejection(`${field} ${defect}`, info.access, request, field);
    }
  for (const { path, access, input } of procedures.filter(({ route, input }) => input && !route))
    for (const [field, defect, body] of generateInvalidInputs({ name: path, input }))
      if (!(path === "auth.logIn" && typeof body.name === "string" && field === "name"))
        await checkRejection(`${field} ${defect}`, access, [`POST /trpc/${path}`, body], field);
  await expectAllRejected();
});

test("every route rejects an invalid body or path and a repeated field", { timeout: 60_000 }, async () => {
  const { checkRejection, expectAllRejected } = await createRejectionChecker();
  const bodies = [
    ["{", "not valid JSON", 400],
    ["[]", "JSON object", 400],
    ["null", "JSON object", 400],
    [`{"a":${"[".repeat(100)}${"]".repeat(100)}}`, "nesting", 413],
    [`{"a":[${"0,".repeat(30_000)}0]}`, "20,000 values", 413],
  ];
  const oversized = " ".repeat(2 ** 20 + 1);
  for (const { route, access, large, input } of procedures.filter(({ route }) => route)) {
    const buildRoute = (value) => route.replace(/\{\w+\}/g, value);
    if (route.includes("{"))
      for (const value of ["%00", "%ff", "-1", "9".repeat(3000)])
        await checkRejection("path", access, [buildRoute(value)], "", [400, 404]);
    const [field] = Object.keys(input.shape ?? {});
    if (field) await checkRejection("repeated", access, [`${buildRoute("1")}?${field}=%00&${field}=2`], "");
    if (route.startsWith("GET")) continue;
    for (const [body, expectedText, status] of bodies)
      await checkRejection(body.slice(0, 10), access, [buildRoute("1"), body], expectedText, [status]);
    if (!large) await checkRejection("oversized", access, [buildRoute("1"), oversized], "1 MB", [413]);
  }
  await expectAllRejected();
});

test("a profile or setting with a NUL or a lone surrogate is rejected", async () => {
  const { checkRejection, expectAllRejected } = await createRejectionChecker();
  for (const text of ["http://192.0.2.80/\0a", "http://192.0.2.80/\ud800"]) {
    for (const field of ["url", "body_contains", "body_excludes"])
      await checkRejection(
        field,
        "admin",
        ["PUT /admin/profiles/p", { checks: [{ ...HTTP_CHECK, [field]: text }] }],
        field,
      );
    await checkRejection(
      "echo",
      "admin",
      ["PUT /admin/config/orchestrator", { echo_urls: [text] }],
      "echo_urls",
    );
  }
  await expectAllRejected();
});

test("a list body that is not an object is rejected on REST and tRPC", async () => {
  const { checkRejection, expectAllRejected } = await createRejectionChecker();
  const encodedTwice = JSON.stringify(JSON.stringify({ addresses: [getIp(2)] }));
  for (const { route, path } of procedures.filter(({ large }) => large))
    for (const endpoint of [route, `POST /trpc/${path}`])
      for (const body of [encodedTwice, JSON.stringify([getIp(2)]), "null"])
        await checkRejection(body, "admin", [endpoint, body], "JSON object");
  await expectAllRejected();
});

test("a list with too many entries, or mistyped ones, is rejected before parsing", async () => {
  const { checkRejection, expectAllRejected } = await createRejectionChecker();
  // The closing brackets are omitted, so parsing first would give a syntax error instead.
  const buildListBody = (entry) => `{"addresses":[${`${entry},`.repeat(MAX_RUN_ADDRESSES + 30_000)}`;
  for (const route of ["POST /admin/runs", "POST /trpc/runs.create"]) {
    await checkRejection("empty", "admin", [route, buildListBody('""')], "1,048,576 addresses", [413]);
    for (const entry of ["1", "{}", '[""]'])
      await checkRejection(entry, "admin", [route, buildListBody(entry)], "must be texts", [413]);
  }
  await expectAllRejected();
});

test("punctuation in a string and a long address array do not count toward the JSON value limit", async () => {
  const harness = await startHarness();
  const text = `${getIp(1)}\n# \\\\"${'[{,:\\"'.repeat(30_000)}\\`;
  expect(await harness.call("POST /admin/lists/preview", { text })).toMatchObject({ count: 1 });
  expect(await harness.submit(Array(30_000).fill(getIp(1)))).toMatchObject({ accepted: 1 });
});

test("an echo's access key is visible only to admins, and a check's is always masked", async () => {
  const echo = "http://198.51.100.1:8081/?key=echosecret";
  const harness = await startHarness({ settings: { echo_urls: [echo] } });
  const checks = [
    { id: "spam", kind: "dnsbl", zone: "zonesecret123.bl.example.org", access_key: "keysecret" },
    { id: "page", kind: "http", url: "https://example.org/?key=pagesecret" },
  ];
  await harness.call("PUT /admin/profiles/v1", { checks });
  await harness.submit([getIp(1)], "v1");
  await harness.submit([getIp(2)]);
  await harness.v1.completeAttempt();
  const { token } = await harness.call("POST /admin/tokens", { name: "noc", role: "viewer" });
  const outputs = [harness.logged, await harness.call("GET /admin/export?format=json", undefined, token)];
  for (const { route, access } of procedures.filter(({ route }) => route?.startsWith("GET"))) {
    const path = route
      .replace("{ip}", getIp(1))
      .replace("{name}", "v1")
      .replace(/\{\w+\}/g, "1");
    if (access === "viewer") outputs.push((await harness.request(path, undefined, token)).body);
  }
  expect(JSON.stringify(outputs)).not.toMatch(/(echo|zone|key|page)secret/);
  expect((await harness.call("GET /admin/config/orchestrator")).echo_urls).toEqual([echo]);
});
