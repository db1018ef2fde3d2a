import { expect, test } from "vitest";
import { checkSchema, describeKinds } from "../../shared/checks/index.ts";
import { fromFormValues, toFormValues } from "./draft.ts";

const getSchema = (kind: string) => describeKinds().find(({ name }) => name === kind).options;

test.each([
  { kind: "http", url: "https://example.org/a,b", statuses: [200, 403], body_contains: " 404, or so " },
  { kind: "geo", file: "/srv/geo.mmdb", countries: ["NL", "DE"], timeout_seconds: 0.5 },
  { kind: "dnsbl", zone: "bl.example.org", ignore_answers: ["127.0.0.10"], level: "advisory" },
])("a $kind check is unchanged by a round trip through form values", (options) => {
  const check = checkSchema.parse({ id: "007", ...options });
  expect(fromFormValues(toFormValues(check), getSchema(check.kind))).toEqual(check);
});

test("an empty field is omitted, and an invalid number is sent as a string", () => {
  const values = { id: "ssh", kind: "tcp", host: "example.org", port: "2x", timeout_seconds: "" };
  expect(fromFormValues(values, getSchema("tcp"))).toEqual({
    id: "ssh",
    kind: "tcp",
    host: "example.org",
    port: "2x",
  });
});
