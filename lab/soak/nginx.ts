/** A real nginx on loopback, with the configuration that ships. Only its addresses and file names are changed. */
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createSelfSignedCertificate } from "../certificate.ts";
import { waitFor } from "../environment/wait.ts";
import { getFreePort } from "../free-port.ts";
import { startProgram } from "../program.ts";

const EXAMPLE = new URL("../../deploy/nginx/ipvet.conf", import.meta.url);

export interface Nginx {
  /** An additional plain HTTP port, which avoids a TLS handshake for every agent request. */
  url: string;
  tls: { url: string; ca: string };
  close(): Promise<unknown>;
}

export async function startNginx(directory: string, ports: number[]): Promise<Nginx> {
  const [plainPort, tlsPort] = [await getFreePort(), await getFreePort()];
  const { cert } = createSelfSignedCertificate(directory, "IP:127.0.0.1");

  const upstreams = [...ports];
  const example = readFileSync(EXAMPLE, "utf8")
    .replace(/(?<=^ +server )\S+/gm, () => `127.0.0.1:${upstreams.shift()}`)
    .replace(/listen .*;/, `listen 127.0.0.1:${tlsPort} ssl; listen 127.0.0.1:${plainPort};`)
    .replaceAll("/etc/ipvet/tls", directory);
  const tempKinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const temporary = tempKinds.map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(
    join(directory, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; error_log nginx.log;
     events { worker_connections 4096; }
     http { access_log off; ${temporary.join(" ")}\n${example} }`,
  );

  const nginx = startProgram(["/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "nginx.log"]);
  await once(nginx, "spawn");
  const url = `http://127.0.0.1:${plainPort}`;
  await waitFor("nginx to listen", () => {
    if (nginx.exitCode !== null) throw new Error(`nginx did not start. See ${directory}/nginx.log.`);
    return fetch(`${url}/healthz`).catch(() => false as const);
  });
  return {
    url,
    tls: { url: `https://127.0.0.1:${tlsPort}`, ca: readFileSync(cert, "utf8") },
    close: () => nginx.stop("SIGKILL"),
  };
}
