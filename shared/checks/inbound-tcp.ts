/** Both ends of the check. The validator writes the nonce, a line feed and 64 KB; the prober only reads. */
import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import { dialTcp, readUntil } from "../dial.ts";
import type { Endpoint, Network } from "../network.ts";
import { HOST_REASONS, TARGET_REASONS, toConnectionOutcome } from "./faults.ts";
import { createCheckSchema, defineCheckKind, defineFailure, defineUnknown, sanitizeText } from "./kind.ts";
import { port } from "./options.ts";

/** Random, so that compression on the path cannot reduce it below a filter's size threshold. */
const PAYLOAD = randomBytes(64 * 1024);
const IDLE_TIMEOUT_MS = 30_000;

/** Serves the nonce until the returned function is called. */
export async function serveNonce(network: Network, endpoint: Endpoint, nonce: string) {
  const sockets = new Set<Socket>();
  const stopListening = await network.listen(endpoint, (socket) => {
    sockets.add(socket);
    const closeSocket = () => socket.destroy();
    socket.on("error", closeSocket).on("close", () => sockets.delete(socket));
    socket.setTimeout(IDLE_TIMEOUT_MS, closeSocket).resume().write(`${nonce}\n`);
    socket.end(PAYLOAD);
  });
  return () => {
    stopListening();
    for (const socket of sockets) socket.destroy();
  };
}

const INBOUND_REASONS = {
  connection_refused: "inbound_refused",
  connection_reset: "inbound_refused",
  connection_timeout: "inbound_timeout",
  target_unreachable: "inbound_unreachable",
  link_local_refused: "link_local_refused",
  name_not_resolved: "host_fault",
  host_fault: "host_fault",
} as const;

export const inboundTcp = defineCheckKind({
  runsOn: "site",
  summary: {
    en: "Every site fetches this attempt's nonce and 64 KB from the validator through the address.",
    ru: "Каждая площадка получает с валидатора через адрес одноразовый код попытки и 64 КБ данных.",
  },
  schema: createCheckSchema("inbound_tcp", {
    port: port
      .default(8080)
      .describe("The port that the validator listens on. Its security group must allow the sites."),
  }),
  getTraffic: ({ port }) => ({ direction: "ingress", protocol: "tcp", port }),
  reasons: {
    inbound_timeout: defineFailure(
      "Connections to the address from outside timed out.",
      "Соединения с адресом извне остались без ответа.",
    ),
    inbound_refused: defineFailure(
      "Connections to the address from outside were refused.",
      "Соединения с адресом извне были отклонены.",
    ),
    inbound_unreachable: defineFailure(
      "The network reported that the address cannot be reached from outside.",
      "Сеть сообщила, что адрес недостижим извне.",
    ),
    inbound_wrong_host: defineFailure(
      "A host other than the validator responded at the address.",
      "По адресу ответил не валидатор, а кто-то другой.",
    ),
    inbound_stalled: defineFailure(
      "A connection from outside opened, but its data was incomplete.",
      "Соединение извне открылось, но данные дошли не полностью.",
    ),
    listen_failed: defineUnknown(
      "The validator could not listen on the check's port.",
      "Валидатор не смог открыть порт для проверки.",
    ),
    link_local_refused: TARGET_REASONS.link_local_refused,
    ...HOST_REASONS,
  },

  async run(check, context) {
    const target = `${context.address}:${check.port}`;
    const socket = await dialTcp(context.address, check.port, context).catch((error) =>
      toConnectionOutcome(error, { target }),
    );
    if ("reason" in socket) return { ...socket, reason: INBOUND_REASONS[socket.reason] };

    const expected = Buffer.from(`${context.nonce}\n`).toString("latin1");
    const expectedBytes = expected.length + PAYLOAD.length;
    let head = "";
    let bytes = 0;
    await readUntil(socket, (chunk) => {
      head += chunk.toString("latin1", 0, expected.length - head.length);
      bytes += chunk.length;
      return bytes >= expectedBytes || !expected.startsWith(head);
    });
    socket.destroy();

    if (!expected.startsWith(head))
      return { reason: "inbound_wrong_host", evidence: { target, received: sanitizeText(head) } };
    const evidence = { target, bytes, expected_bytes: expectedBytes };
    return { reason: bytes < expectedBytes ? "inbound_stalled" : "ok", evidence };
  },
});
