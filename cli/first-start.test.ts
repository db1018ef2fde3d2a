/** First-admin login and TLS on a newly started server. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createClient } from "../client/index.ts";
import { createTerminal } from "./testing/ipvet.ts";

const { ipvet, json, start, serve, write, directory } = createTerminal();

test("serve prints a login link only while no admin exists", async () => {
  const startServer = () => serve("--port 0 --data-dir a", { IPVET_ADMIN_TOKEN: "" });
  const first = await startServer();
  const [, token] = await first.waitForStderr(/\/login#token=(\S+)\n/);
  const anonymous = createClient({ server: first.url, token: "none" });
  expect(await anonymous.auth.redeemLink.mutate({ token })).toEqual({ ok: true });
  await ipvet("user add alice --role admin --data-dir a", { input: "the first password\n" });
  first.child.kill("SIGTERM");
  await first.ended;

  const second = await startServer();
  second.child.kill("SIGTERM");
  expect(await second.ended).toMatchObject({ status: 0, err: expect.not.stringContaining("#token=") });
});

test("serve uses TLS with a certificate, which commands verify even with --insecure", async () => {
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=ipvet -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", `${request} -out cert.pem -keyout key.pem`.split(" "), {
    cwd: directory,
    stdio: "ignore",
  });
  write("tls.yaml", "port: 0\ntls: { cert: cert.pem, key: key.pem }\n");
  expect((await serve("--config tls.yaml")).url).toMatch(/^https:/);

  expect((await ipvet("status", { with: { NODE_EXTRA_CA_CERTS: join(directory, "cert.pem") } })).status).toBe(
    0,
  );
  expect(await ipvet("status --insecure")).toMatchObject({
    status: 3,
    err: expect.stringContaining("NODE_EXTRA_CA_CERTS"),
  });
});

test("--insecure lets a command and an agent use plain HTTP beyond loopback", async () => {
  // 0.0.0.0 reaches the same server, but is not a loopback address.
  const server = (await serve("--port 0 --data-dir b")).url.replace("127.0.0.1", "0.0.0.0");
  const addCommand = `fleet add-site east --server ${server}`;
  expect((await ipvet(addCommand)).status).toBe(2);
  const { token } = (await json(`${addCommand} --insecure`)).value;
  await start(`prober --server ${server} --insecure`, { with: { IPVET_TOKEN: token } }).waitForStderr(
    /connected/,
  );
});
