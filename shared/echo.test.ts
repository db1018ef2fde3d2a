import { expect, test } from "vitest";
import { startHttpServer } from "./checks/testing/servers.ts";
import { queryEcho } from "./echo.ts";

const startEcho = (status, body) => startHttpServer((_, response) => response.writeHead(status).end(body));

test("returns the address from a body that contains only an address", async () => {
  expect(await queryEcho(await startEcho(200, "203.0.113.5\r\n"), { timeoutMs: 5000 })).toBe("203.0.113.5");
});

test.each([
  [200, "<html>Are you a robot?</html>", "not a bare IPv4 address"],
  [200, "Your address is 203.0.113.5", "not a bare IPv4 address"],
  [200, `203.0.113.5${" ".repeat(100)}is blocked`, "not a bare IPv4 address"],
  [200, "2001:db8::1", "not a bare IPv4 address"],
  [403, "203.0.113.5", "status 403"],
])("%i %j is an echo error", async (status, body, cause) => {
  await expect(queryEcho(await startEcho(status, body), { timeoutMs: 5000 })).rejects.toThrow(cause);
});

test("rejects a truncated response", async () => {
  const url = await startHttpServer((_, response) =>
    response.writeHead(200, { "content-length": 12 }).write("203.0.113.5"),
  );
  await expect(queryEcho(url, { timeoutMs: 200 })).rejects.toThrow("timed out waiting for a response");
});

test("the error names the echo, without its query", async () => {
  const url = await startHttpServer(() => {});
  await expect(queryEcho(`${url}/ip?key=secret`, { timeoutMs: 100 })).rejects.toThrow(
    `${url}/ip: timed out waiting for a response`,
  );
});
