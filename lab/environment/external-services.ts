/** The services outside the simulated cloud: an echo, a web target and a resolver, each on a port of 127.0.0.1. */
import { createServer, type RequestListener } from "node:http";
import type { Socket } from "node:net";
import type { Question } from "dns-packet";
import { isAddress } from "../../shared/address.ts";
import { type DnsResponse, startDnsServer } from "../dns-server.ts";
import { LOOPBACK, serveOnLoopback } from "../loopback.ts";

export const DNSBL_ZONE = "bl.example.org";
/** RFC 5782: the A record of a listed entry, and the test entry that every healthy list contains. */
const LISTED = "127.0.0.2";
const PAGE = Buffer.alloc(64 * 1024, "ipvet ");

/** The defects that can be injected into an address. */
export interface Defects {
  /** No packet reaches it, so its outbound connections get no response either. */
  unrouted?: boolean;
  /** Packets to it are dropped: from every site, or from those named. */
  blockedInbound?: true | string[];
  /** The web target responds to it with status 403. */
  blockedByTarget?: boolean;
  /** It is in the DNS block list. */
  listed?: boolean;
  noPtr?: boolean;
}

export interface ExternalServices {
  /** By address. It may be changed at any time. */
  defects: Map<string, Defects>;
  echoUrl: string;
  /** Serves 64 KB. */
  targetUrl: string;
  /** Serves `DNSBL_ZONE`, and a reverse name for every address. */
  resolver: string;
  /** Makes the echo and the target see `address` as the source of this new connection. */
  applySourceNat(socket: Socket, address: string): Socket;
  close(): Promise<void>;
}

export async function startExternalServices(): Promise<ExternalServices> {
  const defects = new Map<string, Defects>();
  const sources = new Map<string, string>();
  const getSource = ({ remotePort, localPort }: Socket) =>
    sources.get(`${remotePort}>${localPort}`) ?? LOOPBACK;

  const echo = await startHttpServer(({ socket }, response) => response.end(`${getSource(socket)}\n`));
  const target = await startHttpServer(({ socket }, response) => {
    if (defects.get(getSource(socket))?.blockedByTarget)
      response.writeHead(403).end("Your address is banned.\n");
    else response.end(PAGE);
  });
  const dns = await startDnsServer((question) => resolveQuestion(question, defects));

  return {
    defects,
    echoUrl: `${echo.origin}/`,
    targetUrl: `${target.origin}/`,
    resolver: dns.resolver,
    applySourceNat: (socket, address) =>
      socket.once("connect", () => {
        const flow = `${socket.localPort}>${socket.remotePort}`;
        sources.set(flow, address);
        socket.once("close", () => sources.delete(flow));
      }),
    close: async () => void (await Promise.all([echo.close(), target.close(), dns.close()])),
  };
}

const startHttpServer = (listener: RequestListener) => serveOnLoopback(createServer(listener));

function resolveQuestion({ name, type }: Question, defects: Map<string, Defects>): DnsResponse {
  const createRecords = (kind: "A" | "PTR", data: string): DnsResponse =>
    type === kind ? [{ name, type: kind, data }] : [];
  const labels = name.split(".");
  const address = labels.slice(0, 4).reverse().join(".");
  const zone = isAddress(address) && labels.slice(4).join(".");

  if (zone === DNSBL_ZONE && (address === LISTED || defects.get(address)?.listed))
    return type === "TXT" ? [{ name, type, data: "Sent spam last week." }] : createRecords("A", LISTED);
  if (zone === "in-addr.arpa" && !defects.get(address)?.noPtr)
    return createRecords("PTR", `${labels.slice(0, 4).join(".")}.cloud.example.org`);
  if (name === "in-addr.arpa") return [];
  return zone === "cloud.example.org" ? createRecords("A", address) : "NXDOMAIN";
}
