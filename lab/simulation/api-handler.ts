/** Serves a REST request through the real authentication, router and schemas, without HTTP. */
import { callTRPCProcedure } from "@trpc/server";
import { createAuthenticator } from "../../server/access/principal.ts";
import { toAppError } from "../../server/api/errors.ts";
import { procedures } from "../../server/api/procedures.ts";
import { appRouter } from "../../server/api/router.ts";
import type { Context } from "../../server/context.ts";
import { AppError, ERROR_STATUS } from "../../shared/errors.ts";

const PROCEDURES_BY_ROUTE = new Map<string | undefined, (typeof procedures)[number]>(
  procedures.map((procedure) => [procedure.route, procedure]),
);

export async function handlePost(services: Context, token: string, path: string, body: string) {
  try {
    const procedure = PROCEDURES_BY_ROUTE.get(`POST ${path}`);
    if (!procedure) throw new AppError("not_found", `There is no route POST ${path}.`);
    const output = await callTRPCProcedure({
      router: appRouter,
      path: procedure.path,
      type: procedure.type,
      ctx: { services, principal: await createAuthenticator(services, undefined)(token) },
      getRawInput: async () => JSON.parse(body),
      signal: undefined,
      batchIndex: 0,
    });
    return { status: 200, body: JSON.stringify(output) };
  } catch (error) {
    const { code, message } = toAppError(error, services.log, path);
    return { status: ERROR_STATUS[code], body: JSON.stringify({ error: { code, message } }) };
  }
}
