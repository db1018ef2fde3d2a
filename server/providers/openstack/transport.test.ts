import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:https";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { createRequestListener } from "../../../lab/cloud/listener.ts";
import { SimulatedCloud } from "../../../lab/cloud/simulated-cloud.ts";
import { systemClock } from "../../../shared/clock.ts";
import { createSuiteDirectory } from "../../testing/suite-directory.ts";
import { loadCloudConfig } from "./config.ts";
import { createNeutron } from "./neutron.ts";

const scratch = createSuiteDirectory();
const slot = { portId: "port", fixedIp: "192.0.2.10" };
const ip = { id: "ip", address: "203.0.113.1", portId: null, fixedIp: null, revision: 0, forwarded: false };

function createCertificate(name) {
  const [cert, key] = ["crt", "key"].map((type) => join(scratch.directory, `${name}.${type}`));
  const options = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`;
  execFileSync("openssl", [...options.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
  return { cert, key };
}
const [serverIdentity, client] = [createCertificate("cloud"), createCertificate("client")];

/** Creates an OpenSSL CA directory. The `unhashed` certificates are in it, but have no hash link. */
function createCaDirectory(name: string, hashed: string[], unhashed: string[] = []): string {
  const directory = join(scratch.directory, name);
  const addCertificate = (path: string) => symlinkSync(path, join(directory, basename(path)));
  mkdirSync(directory);
  hashed.forEach(addCertificate);
  execFileSync("openssl", ["rehash", directory]);
  unhashed.forEach(addCertificate);
  symlinkSync("removed.crt", join(directory, "00000000.0"));
  return directory;
}
const trustedDirectory = createCaDirectory("trusted", [client.cert, serverIdentity.cert]);
const untrustedDirectory = createCaDirectory("untrusted", [client.cert], [serverIdentity.cert]);

/** The simulated cloud behind TLS, and a client made from a clouds.yaml with these settings. */
async function connect(settings, serverOptions = {}) {
  const simulated = new SimulatedCloud({ clock: systemClock, random: Math.random });
  const tls = {
    cert: readFileSync(serverIdentity.cert),
    key: readFileSync(serverIdentity.key),
    ...serverOptions,
  };
  const server = createServer(tls, createRequestListener(simulated.handle));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const auth_url = `https://127.0.0.1:${server.address().port}/identity`;
  const auth = { auth_url, username: "lab", password: "simulated-password", project_name: "lab" };
  const file = scratch.write("clouds.yaml", stringify({ clouds: { private: { auth, ...settings } } }));
  const cloud = createNeutron(loadCloudConfig({ OS_CLIENT_CONFIG_FILE: file }), {
    clock: systemClock,
    random: Math.random,
  });
  onTestFinished(async () => {
    await cloud.close();
    server.close();
  });
  return { cloud, server, simulated };
}

test.each([
  { cacert: serverIdentity.cert },
  { verify: serverIdentity.cert },
  { cacert: trustedDirectory },
  { verify: trustedDirectory },
  { verify: false },
  { verify: true, insecure: true },
])("a private CA is accepted (%#)", async (settings) => {
  expect((await (await connect(settings)).cloud.getIdentity()).projectName).toBe("lab");
});

test.each([{}, { cacert: client.cert }, { verify: client.cert }, { cacert: untrustedDirectory }])(
  "no request is sent to a server with an untrusted CA (%#)",
  async (settings) => {
    const { cloud, simulated } = await connect(settings);
    await expect(cloud.getIdentity()).rejects.toThrow(/self.signed certificate.*cacert or OS_CACERT/);
    expect(simulated.requestCount).toBe(0);
  },
);

test("a client certificate is presented", async () => {
  const mutualTls = { requestCert: true, ca: readFileSync(client.cert) };
  await (await connect({ cacert: serverIdentity.cert, ...client }, mutualTls)).cloud.ping();
  const { cloud } = await connect({ cacert: serverIdentity.cert }, mutualTls);
  await expect(cloud.getIdentity()).rejects.toMatchObject({ failure: "unavailable" });
});

test("additional_headers are sent with every request", async () => {
  const { cloud, server } = await connect({
    cacert: serverIdentity.cert,
    additional_headers: { "X-SDN": "sprut" },
  });
  const headerValues = [];
  server.on("request", ({ headers }) => headerValues.push(headers["x-sdn"]));
  await cloud.ping();
  expect(headerValues).toEqual(["sprut", "sprut"]);
});

test("a write to a closed port is unavailable", async () => {
  const { cloud, server } = await connect({ cacert: serverIdentity.cert });
  await cloud.getIdentity();
  await new Promise((resolve) => server.close(resolve).closeAllConnections());
  await expect(cloud.attach(ip, slot)).rejects.toMatchObject({ failure: "unavailable" });
});

test("a write that is aborted in flight is a timeout, and its connection is closed", async () => {
  const { cloud, server, simulated } = await connect({ cacert: serverIdentity.cert });
  await cloud.getIdentity();
  simulated.faults.api = "hanging";
  const controller = new AbortController();
  const write = cloud.attach(ip, slot, controller);
  const [{ socket }] = await once(server, "request");
  const closed = new Promise((resolve) => socket.on("close", resolve));
  controller.abort();
  await expect(write).rejects.toMatchObject({ failure: "timeout" });
  await closed;
});
