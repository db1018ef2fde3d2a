import { isIPv4 } from "node:net";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isAddress, toAddress, toNumber } from "./address.ts";

test("isAddress matches Node's isIPv4, and toNumber and toAddress round-trip", () => {
  const octet = fc.oneof(
    { weight: 12, arbitrary: fc.nat(255).map(String) },
    fc.constantFrom("", "0", "00", "01", "255", "256", "1000", "-1", "1e1", " 1", "1\n", "/", ":", "٣"),
  );
  const text = fc.array(octet, { minLength: 3, maxLength: 5 }).map((octets) => octets.join("."));
  fc.assert(
    fc.property(text, (candidate) => {
      expect(isAddress(candidate)).toBe(isIPv4(candidate));
      if (isIPv4(candidate)) expect(toAddress(toNumber(candidate))).toBe(candidate);
    }),
    { seed: 1, numRuns: 3000 },
  );
  expect(toNumber("255.255.255.255")).toBe(2 ** 32 - 1);
});
