import { dialTcp } from "../dial.ts";
import { CONNECTION_REASONS, toConnectionOutcome } from "./faults.ts";
import { createCheckSchema, defineCheckKind } from "./kind.ts";
import { host, port } from "./options.ts";

export const tcp = defineCheckKind({
  runsOn: "validator",
  summary: { en: "A port accepts a connection from the address.", ru: "Порт принимает соединение с адреса." },
  schema: createCheckSchema("tcp", { host, port: port.describe("The target's port.") }),
  getTraffic: ({ port }) => ({ direction: "egress", protocol: "tcp", port }),
  reasons: CONNECTION_REASONS,

  async run(check, context) {
    const evidence = { target: `${check.host}:${check.port}` };
    try {
      (await dialTcp(check.host, check.port, context)).destroy();
      return { reason: "ok", evidence };
    } catch (error) {
      return toConnectionOutcome(error, evidence);
    }
  },
});
