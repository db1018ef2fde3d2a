import { execFile } from "node:child_process";
import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { isAddress, isLoopback } from "./address.ts";
import { onAbort } from "./deadline.ts";

export type Endpoint = { address: string; port: number };
export type PingTarget = { address: string; from?: string; replies: number; signal: AbortSignal };

/** All network access of checks and agents. `from` is a slot's fixed IP; by default the OS selects one. */
export interface Network {
  /** This host's IPv4 addresses. */
  listAddresses(): string[];
  /** The IPv4 addresses of a host name. */
  resolve(name: string): Promise<string[]>;
  /** A new socket that will emit `connect` or `error`, or nothing if the packets are dropped. */
  connect(target: { address: string; port: number; from?: string }): Socket;
  /** Accepts connections until the returned function is called. Rejects if it cannot listen. */
  listen(endpoint: Endpoint, accept: (socket: Socket) => void): Promise<() => void>;
  /** Pings until `replies` are received or the signal aborts. Rejects only if this host cannot ping. */
  ping(target: PingTarget): Promise<PingStatistics>;
  /** A DNS client for `server` (`address[:port]`), or for the host's own resolvers. */
  createResolver(target: { server?: string; from?: string }): Resolver;
}

export interface PingStatistics {
  sent: number;
  received: number;
  rtt_ms?: number;
}

const MAX_CONNECTIONS = 256;
/** Exceeds the longest check timeout at five pings per second. Stops a ping whose agent was killed. */
const MAX_PINGS = 1650;
/** Excludes duplicate and corrupted replies, which have a suffix after the time. */
const PING_REPLY = /^\d+ bytes from .* ms$/gm;

export const hostNetwork: Network = {
  listAddresses: () =>
    Object.values(networkInterfaces())
      .flatMap((entries) => entries ?? [])
      .filter(({ family }) => family === "IPv4")
      .map(({ address }) => address),

  // Not dns.lookup: two blocked calls would fill its thread pool and starve every other slot.
  async resolve(name) {
    const hostsFileAddresses = await lookUpHostsFile(name.toLowerCase());
    return hostsFileAddresses.length > 0 ? hostsFileAddresses : hostNetwork.createResolver({}).resolve4(name);
  },

  connect: ({ address, port, from }) => connect({ host: address, port, localAddress: from, family: 4 }),

  async listen({ address, port }, accept) {
    const server = createServer(accept).listen({ host: address, port });
    server.maxConnections = MAX_CONNECTIONS;
    await once(server, "listening");
    // A failed accept only loses one connection, but an unhandled error would end the process.
    server.on("error", () => {});
    return () => void server.close();
  },

  ping: ({ address, from, replies, signal }) =>
    new Promise((resolve, reject) => {
      // `-c REPLIES -w SECONDS` would count replies, but exits at the first ICMP error, even a redirect.
      const flags = ["-n", "-i", "0.2", "-c", `${MAX_PINGS}`];
      const args = [...flags, ...(from ? ["-I", from] : []), address];
      const env = { PATH: process.env.PATH, LC_ALL: "C" };
      const child = execFile("ping", args, { env }, (error, stdout, stderr) => {
        removeListener();
        const [, sent, received] =
          /(\d+) packets transmitted, (\d+) (?:packets )?received/.exec(stdout) ?? [];
        const [, average] = /= [\d.]+\/([\d.]+)\//.exec(stdout) ?? [];
        // Status 1 means no reply. Any other status, or output on stderr, is a failure of ping itself.
        if (!Number(sent) || (error && (error.code !== 1 || stderr)))
          return reject(new Error(stderr.trim() || error?.message || "ping sent no packets"));
        const rtt_ms = average ? Number(average) : undefined;
        resolve({ sent: Number(sent), received: Number(received), rtt_ms });
      });
      // On SIGINT, ping still prints its statistics.
      const stopPing = () => child.killed || child.kill("SIGINT");
      const removeListener = child.pid ? onAbort(signal, stopPing) : () => {};
      let output = "";
      child.stdout?.on("data", (text) => {
        output += text;
        if ((output.match(PING_REPLY)?.length ?? 0) >= replies) stopPing();
      });
    }),

  createResolver({ server, from }) {
    const resolver = new Resolver({ timeout: 1000, tries: 3 });
    if (server) resolver.setServers([server]);
    if (from) resolver.setLocalAddress(from);
    return resolver;
  },
};

async function lookUpHostsFile(name: string): Promise<string[]> {
  const text = await readFile("/etc/hosts", "utf8").catch(() => "");
  return text.split("\n").flatMap((line) => {
    const [address = "", ...names] = line.replace(/#.*/, "").trim().toLowerCase().split(/\s+/);
    return isAddress(address) && names.includes(name) ? [address] : [];
  });
}

/** A loopback interface lists one address but accepts all of 127.0.0.0/8. */
export const isOwnAddress = (network: Network, address: string): boolean =>
  network
    .listAddresses()
    .some((localAddress) => localAddress === address || (isLoopback(localAddress) && isLoopback(address)));
