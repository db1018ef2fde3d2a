import type { Socket } from "node:net";
import { createTimeoutError } from "../deadline.ts";
import { dialTcp, readUntil } from "../dial.ts";
import { CONNECTION_REASONS, toConnectionOutcome } from "./faults.ts";
import {
  createCheckSchema,
  createTimeoutSchema,
  defineCheckKind,
  defineFailure,
  sanitizeText,
} from "./kind.ts";
import { host, port } from "./options.ts";

const MAX_GREETING_BYTES = 16_384;
/** A busy server delays its greeting. RFC 5321, 4.5.3.2.1 allows five minutes, too long to occupy a slot. */
const DEFAULT_TIMEOUT_SECONDS = 30;
const QUIT_TIMEOUT_MS = 1000;
/** Every line of a reply but the last has a dash after its code (RFC 5321, 4.2). */
const CONTINUATION_LINE = /^\d{3}-/;

export const smtp = defineCheckKind({
  runsOn: "validator",
  summary: {
    en: "A mail server sends a 220 greeting to the address. No mail is sent.",
    ru: "Почтовый сервер приветствует адрес кодом 220. Письма не отправляются.",
  },
  schema: createCheckSchema("smtp", {
    host,
    port: port.default(25).describe("A port that serves plain SMTP."),
    timeout_seconds: createTimeoutSchema(DEFAULT_TIMEOUT_SECONDS),
  }),
  getTraffic: ({ port }) => ({ direction: "egress", protocol: "tcp", port }),
  reasons: {
    smtp_refused: defineFailure(
      "The mail server refused this address.",
      "Почтовый сервер отказал этому адресу.",
    ),
    smtp_deferred: defineFailure(
      "The mail server temporarily rejected this address.",
      "Почтовый сервер предложил этому адресу повторить попытку позже.",
    ),
    smtp_no_greeting: defineFailure(
      "The mail server accepted the connection but sent no full greeting.",
      "Почтовый сервер принял соединение, но не прислал полного приветствия.",
    ),
    ...CONNECTION_REASONS,
  },

  async run(check, context) {
    const target = `${check.host}:${check.port}`;
    const socket = await dialTcp(check.host, check.port, context).catch((error) =>
      toConnectionOutcome(error, { target }),
    );
    if ("reason" in socket) return socket;

    let text = "";
    const getCompleteLines = () => text.split(/\r?\n/).slice(0, -1);
    const findFinalLine = () => getCompleteLines().find((line) => !CONTINUATION_LINE.test(line));
    await readUntil(socket, (chunk) => {
      text += chunk.toString();
      return findFinalLine() !== undefined || text.length > MAX_GREETING_BYTES;
    });
    const isAccepted = /^220/.test(text) && /^220( |$)/.test(findFinalLine() ?? "");
    if (/^\d{3}( |$)/.test(findFinalLine() ?? "") && socket.writable) await sendQuit(socket);
    socket.destroy();

    const lines = text.trim().split(/\r?\n/, 10);
    const evidence = { target, greeting: lines.map((line) => sanitizeText(line)) };
    if (isAccepted) return { reason: "ok", evidence };
    if (/^5\d\d/m.test(text)) return { reason: "smtp_refused", evidence };
    return { reason: /^4\d\d/m.test(text) ? "smtp_deferred" : "smtp_no_greeting", evidence };
  },
});

/**
 * RFC 5321 requires QUIT after a rejection too (3.1), and waiting for its response (4.1.1.10). Disconnecting
 * without QUIT can lower the address's reputation.
 */
async function sendQuit(socket: Socket): Promise<void> {
  socket.setTimeout(QUIT_TIMEOUT_MS, () => socket.destroy(createTimeoutError())).write("QUIT\r\n");
  await readUntil(socket, () => true);
}
