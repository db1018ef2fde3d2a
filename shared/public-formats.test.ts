/** Pins the released profile and policy formats, to detect a renamed field or a changed default. */
import { expect, test } from "vitest";
import { DEFAULT_PROFILE } from "./contracts/limits.ts";
import { parsePolicy } from "./healing-policy.ts";
import { builtInProfiles, parseProfile } from "./profile.ts";

test("the built-in profiles have the documented required checks, and no external host", () => {
  const required = builtInProfiles.map(({ name, checks }) => [
    name,
    checks.filter(({ level }) => level === "required").map(({ kind }) => kind),
  ]);
  expect(Object.fromEntries(required)).toEqual({
    "self-check": [],
    general: ["inbound_tcp"],
    mail: ["inbound_tcp", "ptr"],
  });
  expect(DEFAULT_PROFILE).toBe("general");
  expect(JSON.stringify(builtInProfiles)).not.toMatch(/"(host|url|zone|resolver)"/);
});

test("a check's level defaults to required", () => {
  const { checks } = parseProfile(`
name: mail
checks:
  - { id: portal, kind: http, url: "https://example.org/", min_bytes: 65536 }
  - { id: relay, kind: smtp, host: mx.example.org, port: 25, timeout_seconds: 10 }
  - { id: reachable, kind: inbound_tcp, port: 8080 }
  - { id: spam, kind: dnsbl, zone: bl.example.org, resolver: "192.0.2.53:53" }
  - { id: reverse, kind: ptr, resolver: "192.0.2.53:53", level: advisory }`);
  expect(checks.map(({ level }) => level)).toEqual([...Array(4).fill("required"), "advisory"]);
});

test("each numeric policy field is required, and accepts 1", () => {
  const numbers = {
    silence_seconds: 1,
    max_actions: 1,
    window_seconds: 1,
    cooldown_seconds: 1,
    verify_seconds: 1,
  };
  const policy = { mode: "enforce", owner: "noc@example.org", action: "reboot", cloud: "healer", ...numbers };
  expect(parsePolicy(JSON.stringify(policy))).toEqual(policy);
  for (const name in numbers)
    expect(() => parsePolicy(JSON.stringify({ ...policy, [name]: undefined }))).toThrow(`${name}: must be`);
});
