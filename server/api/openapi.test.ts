import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { validate } from "@readme/openapi-parser";
import { expect, onTestFinished, test } from "vitest";
import { startTestEnvironment } from "../../lab/environment/environment.ts";
import { VERSION } from "../../shared/version.ts";
import { createTempDirectory } from "../testing/database.ts";
import { routes } from "./routes.ts";

async function setUp() {
  const environment = await startTestEnvironment();
  onTestFinished(environment.close);
  const fetchPath = (path, token) =>
    fetch(environment.server.url + path, { headers: token ? { authorization: `Bearer ${token}` } : {} });
  const viewerToken = (await environment.api.tokens.create.mutate({ name: "reader", role: "viewer" })).token;
  const proberToken = (await environment.api.probers.add.mutate({ id: "east" })).token;
  return { get: fetchPath, viewer: viewerToken, prober: proberToken };
}

test("/openapi.json is valid, and its parameter locations match the REST adapter", async () => {
  const { get: fetchPath, viewer: viewerToken } = await setUp();
  const document = await (await fetchPath("/openapi.json", viewerToken)).json();
  expect(await validate(structuredClone(document))).toMatchObject({ valid: true, warnings: [] });

  const { paths } = document;
  expect(Object.values(paths).flatMap(Object.keys)).toHaveLength(routes.length);
  expect(paths["/admin/registry/{ip}"].get.parameters).toMatchObject([
    { name: "ip", in: "path", required: true },
    { name: "run_id", in: "query", required: false, schema: { type: "integer" } },
  ]);
  const { parameters, requestBody, security } = paths["/admin/profiles/{name}"].put;
  expect([parameters, security]).toMatchObject([[{ name: "name", in: "path" }], [{ token: ["admin"] }]]);
  expect(requestBody.content["application/json"].schema.required).toEqual(["checks"]);
  const response = paths["/admin/runs"].post.responses[200].content["application/json"].schema;
  expect(response.required).toEqual(["accepted", "already_queued", "id"]);
});

test("non-procedure routes enforce their documented access level", async () => {
  const { get: fetchPath, viewer: viewerToken, prober: proberToken } = await setUp();
  const expected = { anyone: [200, 200, 200], token: [401, 200, 200], viewer: [401, 403, 200] };
  for (const { route, access } of routes.filter(({ name }) => !name.includes("."))) {
    const path = `${route.slice("GET ".length)}?format=csv`;
    const responses = await Promise.all(
      [undefined, proberToken, viewerToken].map((token) => fetchPath(path, token)),
    );
    await Promise.all(responses.map((response) => response.arrayBuffer()));
    expect(
      responses.map(({ status }) => status),
      route,
    ).toEqual(expected[access]);
  }
});

test("the downloaded agent bundle runs with only Node", async () => {
  const { get: fetchPath, prober: proberToken } = await setUp();
  const cwd = createTempDirectory();
  writeFileSync(
    join(cwd, "agent.cjs"),
    await (await fetchPath("/agent/v1/ipvet-agent.cjs", proberToken)).text(),
  );
  const runAgent = (...args) =>
    execFileSync(process.execPath, ["agent.cjs", ...args], { cwd, env: {}, stdio: "pipe" });
  expect(String(runAgent("--version"))).toBe(`${VERSION}\n`);
  expect(() => runAgent("validator")).toThrow("No server is given");
});
