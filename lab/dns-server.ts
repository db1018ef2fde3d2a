/** A small DNS server on loopback, for tests, the demo and benchmarks. */
import { createSocket } from "node:dgram";
import { once } from "node:events";
import type { Answer, Question } from "dns-packet";
import { decode, encode, RECURSION_AVAILABLE, RECURSION_DESIRED } from "dns-packet";

const RESPONSE_CODES = { SERVFAIL: 2, NXDOMAIN: 3, REFUSED: 5 };

/** Records (empty for NODATA), an error code, or no response. */
export type DnsResponse = Answer[] | keyof typeof RESPONSE_CODES | "drop";

export interface DnsServer {
  port: number;
  /** `127.0.0.1:port`, as a check's `resolver` option takes it. */
  resolver: string;
  close(): Promise<void>;
}

/** `resolveQuestion` receives the question with its name in lower case, and the source address. */
export async function startDnsServer(
  resolveQuestion: (question: Question, source: string) => DnsResponse,
): Promise<DnsServer> {
  const socket = createSocket("udp4", (message, source) => {
    const query = decodeOrNull(message);
    const question = query?.questions?.[0];
    if (!question) return;
    const response = resolveQuestion({ ...question, name: question.name.toLowerCase() }, source.address);
    if (response === "drop") return;
    const [code, answers] = typeof response === "string" ? [RESPONSE_CODES[response], []] : [0, response];
    const flags = RECURSION_DESIRED | RECURSION_AVAILABLE | code;
    const packet = encode({ type: "response", id: query.id, flags, questions: [question], answers });
    socket.send(packet, source.port, source.address);
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  const { port } = socket.address();
  const close = () => new Promise<void>((resolve) => socket.close(resolve));
  return { port, resolver: `127.0.0.1:${port}`, close };
}

/** Answers from fixed records, following CNAMEs as a recursive resolver does. */
export function createRecordResolver(records: Answer[]): (question: Question) => DnsResponse {
  const byName = new Map<string, Answer[]>();
  for (const record of records) byName.set(record.name, [...(byName.get(record.name) ?? []), record]);

  return function resolveQuestion({ name, type }): DnsResponse {
    const nameRecords = byName.get(name);
    if (!nameRecords) return "NXDOMAIN";
    const [alias] = nameRecords;
    if (alias?.type !== "CNAME" || type === "CNAME")
      return nameRecords.filter((record) => record.type === type);
    const targetResponse = resolveQuestion({ name: alias.data, type });
    return typeof targetResponse === "string" ? targetResponse : [alias, ...targetResponse];
  };
}

function decodeOrNull(message: Buffer) {
  try {
    return decode(message);
  } catch {
    return null;
  }
}
