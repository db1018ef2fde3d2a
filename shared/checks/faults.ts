/** Maps connection errors to reason codes, separating network failures from local ones. */
import { DialError, describeNetworkError, getSystemErrorCode } from "../dial.ts";
import { defineFailure, defineUnknown, type Evidence, sanitizeText } from "./kind.ts";

export const HOST_REASONS = {
  host_fault: defineUnknown(
    "The host that ran the check could not open a connection. This is not a failure of the address.",
    "Узел, выполнявший проверку, не смог открыть соединение; об адресе это ничего не говорит.",
  ),
};

export const TARGET_REASONS = {
  name_not_resolved: defineUnknown(
    "The target's name did not resolve to an IPv4 address.",
    "Имя цели не удалось разрешить в IPv4-адрес.",
  ),
  link_local_refused: defineUnknown(
    "The target resolves to a link-local address, which checks never connect to.",
    "Цель ведёт на link-local-адрес, а к ним проверки не подключаются.",
  ),
};

export const CONNECTION_REASONS = {
  connection_refused: defineFailure(
    "The target refused the connection from this address.",
    "Цель отклонила соединение с этого адреса.",
  ),
  connection_timeout: defineFailure(
    "The connection from this address to the target timed out.",
    "Цель не ответила этому адресу вовремя.",
  ),
  connection_reset: defineFailure(
    "The connection from this address to the target was reset.",
    "Соединение с этого адреса с целью было разорвано.",
  ),
  target_unreachable: defineFailure(
    "The network reported that the target cannot be reached from this address.",
    "Сеть сообщила, что цель недостижима с этого адреса.",
  ),
  ...TARGET_REASONS,
  ...HOST_REASONS,
};

type ConnectionReason = keyof typeof CONNECTION_REASONS;

/** Only these errors come from the network. Any other, such as EADDRNOTAVAIL or EMFILE, is local. */
const NETWORK_ERRORS: Record<string, ConnectionReason> = {
  ECONNREFUSED: "connection_refused",
  ETIMEDOUT: "connection_timeout",
  ECONNRESET: "connection_reset",
  EPIPE: "connection_reset",
  EHOSTUNREACH: "target_unreachable",
  ENETUNREACH: "target_unreachable",
};

export function toConnectionOutcome(error: unknown, evidence?: Evidence) {
  const message = sanitizeText(describeNetworkError(error));
  return { reason: classifyError(error), evidence: { ...evidence, error: message } };
}

function classifyError(error: unknown): ConnectionReason {
  if (error instanceof DialError && error.reason !== "tls_failed") return error.reason;
  const reason = NETWORK_ERRORS[getSystemErrorCode(error)] ?? "host_fault";
  // Node adds the local address when connect() failed before sending anything: this host has no route.
  const isLocal = reason === "target_unreachable" && describeNetworkError(error).includes(" - Local (");
  return isLocal ? "host_fault" : reason;
}
