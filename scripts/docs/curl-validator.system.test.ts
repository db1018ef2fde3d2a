import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { startTestEnvironment } from "../../lab/environment/environment.ts";
import { waitForRun } from "../../lab/environment/wait.ts";
import { getFreePort } from "../../lab/free-port.ts";
import { readExamples } from "./testing/examples.ts";

test("the validator of docs/API.md tests addresses", async () => {
  const { api, cloud, server, close } = await startTestEnvironment({
    settings: { self_check_timeout_seconds: 2 },
  });
  onTestFinished(close);
  cloud.addFloatingIps(["203.0.113.1", "203.0.113.2"]);
  const port = cloud.addPort({ name: "v1", fixedIps: ["127.0.0.11"] });
  const { token } = await api.validators.add.mutate({ id: "v1", port_id: port.id });

  const echo = createServer(({ socket }, response) =>
    response.end(`${cloud.getEgressAddress({ portId: port.id, fixedIp: socket.remoteAddress })}\n`),
  ).listen(0, "127.0.0.1");
  onTestFinished(() => void echo.close());
  await once(echo, "listening");
  await api.settings.update.mutate({ echo_urls: [`http://127.0.0.1:${echo.address().port}/`] });

  const script = readExamples("docs/API.md", "bash").find((text) => text.startsWith("#!"));
  const env = { PATH: process.env.PATH, IPVET_SERVER: server.url, IPVET_TOKEN: token };
  const validator = spawn("bash", ["-c", script], {
    env,
    detached: true,
    stdio: ["ignore", "ignore", "inherit"],
  });
  onTestFinished(() => void process.kill(-validator.pid, "SIGKILL"));

  const tcp = { kind: "tcp", host: "127.0.0.1" };
  await api.profiles.put.mutate({
    name: "ports",
    checks: [
      { ...tcp, id: "open", port: echo.address().port },
      { ...tcp, id: "closed", port: await getFreePort(), level: "advisory" },
      { id: "ping", kind: "icmp", host: "127.0.0.1", level: "advisory" },
    ],
  });
  const { id } = await api.runs.create.mutate({ addresses: ["203.0.113.1-2"], profile: "ports" });
  expect((await waitForRun(api, id, { timeoutMs: 60_000 })).results).toMatchObject({ partial: 2 });
  const { checks, sc_failures } = await api.ips.get.query({ ip: "203.0.113.1" });
  expect([sc_failures, ...checks.map(({ status }) => status)]).toEqual([0, "pass", "fail", "unknown"]);
  expect(cloud.listAttachments()).toEqual([]);
});
