/** The REST adapter: maps each route's path, query and body to a procedure's input. */
import type { Socket } from "node:net";
import { callTRPCProcedure } from "@trpc/server";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { AppError } from "../../shared/errors.ts";
import type { AuthHook } from "./auth-hook.ts";
import { procedures } from "./procedures.ts";
import { appRouter } from "./router.ts";

type Fields = Record<string, unknown>;

/** Coerces path and query strings where `schema` expects an integer or a boolean. */
export function createFieldCoercer(schema: z.ZodType | undefined): (fields: unknown) => Fields {
  const properties = (schema && z.toJSONSchema(schema, { io: "input" }).properties) || {};
  const coerceValue = (name: string, text: unknown) => {
    const property = Object.hasOwn(properties, name) ? properties[name] : undefined;
    const type = typeof property === "object" ? property.type : undefined;
    if (type === "integer" && typeof text === "string" && /^-?\d+$/.test(text)) return Number(text);
    return type === "boolean" && (text === "true" || text === "false") ? text === "true" : text;
  };
  return (fields) =>
    Object.fromEntries(
      Object.entries(fields as Fields).map(([name, text]) => [name, coerceValue(name, text)]),
    );
}

export function buildProcedureInput(
  { body = {}, query, params }: FastifyRequest,
  coerceFields: (fields: unknown) => Fields,
): Fields {
  if (typeof body !== "object" || body === null || Array.isArray(body)) {
    throw new AppError("invalid_input", "The body must be a JSON object.");
  }
  const urlFields = [...Object.entries(coerceFields(query)), ...Object.entries(coerceFields(params))];
  const input: Fields = { ...body };
  for (const [name, value] of urlFields) {
    if (Object.hasOwn(input, name) && input[name] !== value) {
      throw new AppError("invalid_input", `${name}: is given twice, with different values`);
    }
    input[name] = value;
  }
  return input;
}

/** A shared abort reason avoids capturing a stack trace for every closed connection. */
const DISCONNECT_ERROR = new Error("The client disconnected");
const disconnectSignals = new WeakMap<Socket, AbortSignal>();

/** Aborts when the client disconnects, so that its long poll does not claim an address. */
function getDisconnectSignal({ socket }: FastifyRequest): AbortSignal {
  const cachedSignal = disconnectSignals.get(socket);
  if (cachedSignal) return cachedSignal;
  const controller = new AbortController();
  if (socket.destroyed) controller.abort();
  else socket.once("close", () => controller.abort(DISCONNECT_ERROR));
  disconnectSignals.set(socket, controller.signal);
  return controller.signal;
}

export function serveRest(app: FastifyInstance, authHook: AuthHook): void {
  for (const { route, path, type, input, access, large } of procedures) {
    if (!route) continue;
    const [method = "", url = ""] = route.split(" ");
    const coerceFields = createFieldCoercer(input);
    app.route({
      method,
      url: url.replace(/\{(\w+)\}/g, ":$1"),
      ...authHook.getRouteOptions(access, large),
      handler: (request, reply) =>
        callTRPCProcedure({
          router: appRouter,
          path,
          type,
          ctx: authHook.createApiContext(request, reply),
          getRawInput: async () => buildProcedureInput(request, coerceFields),
          signal: getDisconnectSignal(request),
          batchIndex: 0,
        }),
    });
  }
}
