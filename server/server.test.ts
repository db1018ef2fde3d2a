import { expect, test } from "vitest";
import { createTerminal } from "../cli/testing/ipvet.ts";

const { json, serve } = createTerminal();

test("binds to 127.0.0.1 unless --host is set", async () => {
  expect((await serve("--port 0 --data-dir a")).url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect((await serve("--port 0 --data-dir b --host localhost")).url).toMatch(/^http:\/\/localhost:/);
});

test("only the health routes need no token", async () => {
  const { url } = await serve("--port 0 --data-dir c");
  const responses = ["/healthz", "/readyz", "/metrics", "/openapi.json"].map((path) => fetch(url + path));
  expect((await Promise.all(responses)).map(({ status }) => status)).toEqual([200, 200, 401, 401]);
});

test("IPVET_HEALING=off sets the off switch of self-healing", async () => {
  await serve("--port 0 --data-dir d", { IPVET_HEALING: "off" });
  expect((await json("healing status")).value.switches).toMatchObject({ variable: true, file: false });
});
