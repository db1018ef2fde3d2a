import { execFile } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startTestEnvironment } from "../lab/environment/environment.ts";
import { buildClient } from "../scripts/build-client.ts";
import { createTempDirectory } from "../server/testing/database.ts";
import { createClient } from "./index.ts";
import { compileExternalProject } from "./testing/outside-project.ts";

async function startClient() {
  const environment = await startTestEnvironment();
  onTestFinished(environment.close);
  return { environment, client: createClient({ server: environment.server.url, token: environment.token }) };
}

test("the example of docs/API.md compiles in a strict project that has only tRPC, and runs", async () => {
  const cwd = createTempDirectory();
  const modules = join(cwd, "node_modules");
  mkdirSync(modules);
  for (const name of ["@trpc", "eventsource"])
    symlinkSync(resolve("node_modules", name), join(modules, name));
  cpSync("package.json", join(modules, "ipvet/package.json"));
  await buildClient(join(modules, "ipvet/dist/client"));
  expect(compileExternalProject(cwd)).toEqual({
    errors: [],
    packages: ["@trpc/client", "@trpc/server", "ipvet"],
  });

  const { environment } = await startClient();
  environment.cloud.addFloatingIps(["203.0.113.1", "203.0.113.2"]);
  await environment.fleet.addValidator("v1");
  const env = { IPVET_SERVER: environment.server.url, IPVET_TOKEN: environment.token };
  const { stdout } = await promisify(execFile)(process.execPath, ["example.mjs"], {
    cwd,
    env,
    timeout: 40_000,
  });
  expect(stdout).toBe("203.0.113.1 pass passed\n203.0.113.2 pass passed\n203.0.113.3 skipped not_in_cloud\n");
});

test("sends a list larger than 1 MB, and every error has an error_code", async () => {
  const { environment, client } = await startClient();
  const text = "203.0.113.1\n".repeat(100_000);
  expect(await client.lists.preview.mutate({ text })).toMatchObject({ count: 1 });

  const expectErrorCode = (call, error_code) => expect(call).rejects.toMatchObject({ data: { error_code } });
  await expectErrorCode(client.runs.get.query({ id: 7 }), "not_found");
  await expectErrorCode(client.status.dismissNotice.mutate({ id: text }), "too_large");
  const unauthorized = createClient({ server: environment.server.url, token: "wrong" });
  await expectErrorCode(unauthorized.lists.preview.mutate({ text: "" }), "unauthorized");
});

test("sends a file's bytes unchanged", async () => {
  const { client } = await startClient();
  const file = Buffer.from("\ufeffOld;New & free\r\n203.0.113.5;203.0.113.6\r\n", "utf16le");
  expect((await client.lists.preview.mutate({ file, column: "New & free" })).ranges).toEqual(["203.0.113.6"]);
  await expect(client.lists.preview.mutate({ file, column: undefined })).rejects.toThrow(/Old.*New/);
});

test("receives live status updates", async () => {
  const { client } = await startClient();
  const updates = [];
  const { unsubscribe } = client.status.live.subscribe(undefined, { onData: (data) => updates.push(data) });
  onTestFinished(unsubscribe);
  await expect.poll(() => updates, { timeout: 10_000 }).toContainEqual({ revision: expect.any(Number) });
});

test("rejects plain HTTP to a remote host unless insecure is set", () => {
  const options = { server: "http://192.0.2.10:8080", token: "secret" };
  expect(() => createClient(options)).toThrow("Plain HTTP");
  expect(() => createClient({ ...options, insecure: true })).not.toThrow();
});
