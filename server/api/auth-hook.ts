/** HTTP authentication: bearer tokens, cookies, the Origin check and the login rate limit. */

import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { AppError } from "../../shared/errors.ts";
import { type Access, type Authenticate, authorize, type Principal } from "../access/principal.ts";
import { SESSION_TTL_MS } from "../access/users.ts";
import type { HealingContext } from "../healing/host.ts";
import type { ApiContext } from "./trpc.ts";

const SESSION_COOKIE = "ipvet_session";
const MAX_LOGINS_PER_MINUTE = 10;

declare module "fastify" {
  interface FastifyRequest {
    principal: Principal | null;
  }
}

export type AuthHook = ReturnType<typeof createAuthHook>;

export const getBearerToken = ({ headers }: FastifyRequest): string | undefined =>
  /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];

/** CSRF protection: cookies and proxy-added tokens are also sent with cross-site requests. */
function rejectCrossOrigin({ method, headers, host }: FastifyRequest, usesCookie: boolean): void {
  if (method === "GET" || method === "HEAD" || headers["sec-fetch-site"] === "same-origin") return;
  const { origin } = headers;
  const isAllowed =
    origin === undefined ? !usesCookie : URL.canParse(origin) && new URL(origin).host === host;
  if (!isAllowed) throw new AppError("forbidden", "A change must come from the console's own origin.");
}

export function createAuthHook(
  app: FastifyInstance,
  services: HealingContext,
  authenticate: Authenticate,
  stopping: AbortSignal,
) {
  app.decorateRequest("principal", null);
  const countLogin = app.createRateLimit({ max: MAX_LOGINS_PER_MINUTE, timeWindow: 60_000 });

  async function authenticateRequest(request: FastifyRequest): Promise<void> {
    const { cookie } = request.headers;
    const bearer = getBearerToken(request);
    const session = !bearer && cookie ? app.parseCookie(cookie)[SESSION_COOKIE] : undefined;
    rejectCrossOrigin(request, session !== undefined);
    const secret = bearer ?? session;
    request.principal = secret ? await authenticate(secret) : null;
  }

  return {
    /** Authorizes before the body is read, so that an anonymous client cannot make the server buffer one. */
    getRouteOptions: (access: Access, large = false) => ({
      config: { large },
      async onRequest(request: FastifyRequest) {
        await authenticateRequest(request);
        if (access !== "anyone") authorize(request.principal, access);
      },
    }),

    createApiContext: (request: FastifyRequest, reply: FastifyReply): ApiContext => ({
      services,
      principal: request.principal,
      stopping,
      setSession(secret) {
        const secure = request.protocol === "https" || request.headers.origin?.startsWith("https:");
        const maxAge = secret ? SESSION_TTL_MS / 1000 : 0;
        const options = { httpOnly: true, sameSite: "strict", path: "/", secure, maxAge } as const;
        reply.raw.setHeader("set-cookie", app.serializeCookie(SESSION_COOKIE, secret ?? "", options));
      },
      async limitLoginRate() {
        const limit = await countLogin(request);
        if (limit.isAllowed || !limit.isExceeded) return;
        reply.raw.setHeader("retry-after", limit.ttlInSeconds);
        throw new AppError("rate_limited", `Too many login attempts. Wait ${limit.ttlInSeconds} s.`);
      },
    }),
  };
}
