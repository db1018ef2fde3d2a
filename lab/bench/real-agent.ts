/** The one-file agent as a separate process. Its slots are loopback addresses, and the cloud has no latency. */
import { createServer, type Server } from "node:http";
import { resolvePackagePath } from "../../shared/paths.ts";
import { serveOnLoopback } from "../loopback.ts";
import { readUnitNodeOptions } from "../node-options.ts";
import { type Defer, launchProgram } from "./programs.ts";
import type { ServerUnderTest } from "./server-under-test.ts";

export async function startHttpServer(defer: Defer, server: Server): Promise<number> {
  const { port, close } = await serveOnLoopback(server);
  defer(close);
  return port;
}

export async function startAgent(
  defer: Defer,
  { cloud, api, url }: ServerUnderTest,
  { slots, node = process.execPath, env }: { slots: number; node?: string; env?: NodeJS.ProcessEnv },
) {
  const fixedIps = Array.from({ length: slots }, (_, index) => `127.0.1.${index + 1}`);
  const portId = cloud.addPort({ fixedIps }).id;
  const echo = createServer(({ socket }, response) =>
    response.end(cloud.getEgressAddress({ portId, fixedIp: socket.remoteAddress ?? "" })),
  );
  const echoUrl = `http://127.0.0.1:${await startHttpServer(defer, echo)}/`;
  await api.settings.update.mutate({ echo_urls: [echoUrl] });
  const { token } = await api.validators.add.mutate({ id: "v1", port_id: portId, fixed_ips: fixedIps });
  const command = [node, resolvePackagePath("dist/ipvet-agent.cjs"), "validator"];
  const NODE_OPTIONS = readUnitNodeOptions("ipvet-validator");
  const agentEnv = { IPVET_SERVER: url, IPVET_TOKEN: token, NODE_OPTIONS, ...env };
  return launchProgram(defer, command, agentEnv, "ignore");
}
