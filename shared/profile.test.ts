import { describe, expect, test } from "vitest";
import { CHECK_REASONS, describeKinds, getCheckKind } from "./checks/index.ts";
import { builtInProfiles, maskProfile, parseProfile, profileSchema, restoreSecrets } from "./profile.ts";

const parseChecks = (...checks) =>
  parseProfile(`name: p\nchecks:\n${checks.map((check) => `  - { ${check} }\n`).join("")}`);

test("YAML and JSON parse to the same profile, with defaults", () => {
  const profile = parseChecks("id: a, kind: smtp, host: mx.example.org");
  expect(profile.checks).toEqual([
    { id: "a", kind: "smtp", host: "mx.example.org", port: 25, level: "required", timeout_seconds: 30 },
  ]);
  expect(parseProfile(`\ufeff${JSON.stringify(profile, null, "\t")}`)).toEqual(profile);
  expect(builtInProfiles.map(({ name }) => name)).toEqual(["self-check", "general", "mail"]);
});

test.each([
  ["id: a, kind: ftp", "checks.0.kind: must be a check whose kind is one of"],
  ["id: a, kind: tcp, host: example.org, port: 70000", "checks.0.port: must be a port"],
  ["id: a, kind: tcp, host: example.org, port: 1, prot: 2", 'checks.0: Unrecognized key: "prot"'],
  ["id: a, kind: icmp, host: 192.0.02.1", "checks.0.host: must be a host name or an IPv4 address"],
  ["id: a, kind: icmp, host: 169.254.0.7", "checks.0.host: must not be a link-local address"],
  ["id: a, kind: http, url: 'http://0xa9fe0007/'", "checks.0.url: must not be a link-local address"],
  ["id: a, kind: http, url: 'https://me:pw@example.org/'", "checks.0.url: must not contain a user name"],
  ["id: a, kind: http, url: example.org", "checks.0.url: must be an http or https URL"],
  ["id: a, kind: ptr, resolver: dns.example.org", "checks.0.resolver: must be an IPv4 address"],
  ["id: a, kind: ptr, pattern: '('", "checks.0.pattern: must be a regular expression"],
  ["id: a, kind: ptr }\n  - { id: a, kind: ptr", "checks.1.id: duplicate check id a"],
  ["id: a, id: b", "not valid YAML or JSON at line 3"],
])("{ %s } is rejected", (check, message) => {
  expect(() => parseChecks(check)).toThrow(message);
});

test("a reason code has the same message in every kind, and every option has a description", () => {
  for (const { name, options } of describeKinds()) {
    for (const [code, { en, ru }] of Object.entries(getCheckKind({ kind: name }).reasons))
      expect(CHECK_REASONS[code]).toEqual({ en, ru });
    expect(
      Object.keys(options.properties).filter((option) => !options.properties[option].description),
    ).toEqual(["kind"]);
  }
});

describe("access keys", () => {
  const stored = parseChecks(
    "id: a, kind: dnsbl, zone: k7qx2mfp9zr4w8t1c5vb3n6hd0.zen.example.net",
    "id: b, kind: dnsbl, zone: bl.example.org, access_key: short",
    "id: c, kind: dnsbl, zone: dnsbl-1.averylongdomainname.org",
    "id: d, kind: http, url: 'https://example.org/api?key=k7qx&page=2'",
  );
  const masked = profileSchema.parse(maskProfile(stored));
  const editCheck = (index, change) => ({
    ...masked,
    checks: masked.checks.with(index, { ...masked.checks[index], ...change }),
  });

  test("are masked, and restored after an edit of the masked profile", () => {
    expect(masked.checks).toMatchObject([
      { zone: "***.zen.example.net" },
      { access_key: "***" },
      stored.checks[2],
      { url: "https://example.org/api?***" },
    ]);
    expect(restoreSecrets(masked, stored)).toEqual(stored);
    expect(restoreSecrets(editCheck(0, { level: "advisory" }), stored).checks[0]).toEqual({
      ...stored.checks[0],
      level: "advisory",
    });
  });

  test.each([
    [0, { id: "new" }],
    [0, { zone: "***.zen.example.com" }],
    [0, { resolver: "192.0.2.53" }],
    [1, { zone: "bl.example.com" }],
    [2, { access_key: "***" }],
    [3, { id: "a" }],
    [3, { url: "https://example.com/api?***" }],
    [3, { url: "http://example.org/api?***" }],
    [3, { url: "https://example.org/api?***&page=3" }],
  ])("are not restored in check %i changed by %j", (index, change) => {
    expect(() => restoreSecrets(editCheck(index, change), stored)).toThrow(`checks.${index}.`);
  });

  test("are not quoted by a syntax error", () => {
    expect(() => parseProfile("name: p\nzone: [k7qx2mfp9zr4.example.org")).toThrow(/^(?!.*k7qx).*line 2/s);
  });
});

test("a small file with too many items is rejected before it is parsed", () => {
  expect(() => parseProfile(`checks: [${"0,".repeat(400_000)}`)).toThrow("more than 30,000 lines and items");
});
