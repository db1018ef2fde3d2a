import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createTempFilePath } from "./checks/testing/servers.ts";
import { readConnection } from "./connection.ts";
import { parseServerUrl } from "./server-url.ts";

test.each(["http://127.0.0.1:8080", "http://localhost", "http://[::1]:1", "https://example.org/ipvet"])(
  "%s is accepted",
  (url) => {
    expect(parseServerUrl(`${url}/`)).toBe(url);
  },
);

test.each(["http://192.0.2.1", "http://127.0.0.1.example.org"])("%s requires --insecure", (url) => {
  expect(() => parseServerUrl(url)).toThrow("--insecure");
  expect(parseServerUrl(url, true)).toBe(url);
});

test.each(["example.org:8080", "https://me:secret@example.org"])("%s is rejected as a server URL", (url) => {
  expect(() => parseServerUrl(url)).toThrow("plain URL");
});

test("flags override the environment, and errors do not quote an invalid token", () => {
  const tokenFile = createTempFilePath("token");
  const env = { IPVET_SERVER: "https://example.org", IPVET_TOKEN: "from-env" };
  expect(readConnection({}, env)).toEqual({
    server: "https://example.org",
    token: "from-env",
    insecure: false,
  });
  expect(() => readConnection({ tokenFile }, env)).toThrow("Cannot read the token file");
  writeFileSync(tokenFile, "\ufefffrom-file\r\n");
  expect(readConnection({ tokenFile, server: "https://example.net" }, env)).toMatchObject({
    server: "https://example.net",
    token: "from-file",
  });
  writeFileSync(tokenFile, "two words");
  expect(() => readConnection({ tokenFile }, env)).toThrow(`${tokenFile} must contain exactly one token.`);
  expect(() => readConnection({}, {})).toThrow("IPVET_SERVER");
});
