import { type Role, userRole } from "../../shared/contracts/states.ts";
import { AppError } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import type { LiveState } from "../state/live-state.ts";
import { hashSecret } from "./tokens.ts";

export interface Principal {
  /** The name of the user, agent or API token. */
  name: string;
  role: Role;
  /** The name recorded in the audit log. */
  actor: string;
  /** The session token's id; null unless logged in to the console. */
  sessionId: string | null;
}

/** The minimum user role, one agent role, `agent` for either agent role, or `anyone`. */
export type Access = Role | "agent" | "anyone";

const ENVIRONMENT_ADMIN: Principal = {
  name: "admin",
  role: "admin",
  actor: "IPVET_ADMIN_TOKEN",
  sessionId: null,
};

export type Authenticate = (secret: string) => Promise<Principal | null>;

export function createAuthenticator(
  { writer, clock }: Context,
  adminToken: string | undefined,
): Authenticate {
  const adminHash = adminToken && hashSecret(adminToken);
  return async (secret) => {
    const hash = hashSecret(secret);
    if (hash === adminHash) return ENVIRONMENT_ADMIN;

    const findToken = (state: Pick<LiveState, "tokens"> | undefined) => state?.tokens.findBy("hash", hash)[0];
    // A replica's cache may be stale. Agent tokens can use it: agent commands check that the agent exists.
    const cachedToken = findToken(writer.peekState());
    const token =
      cachedToken && (cachedToken.kind === "agent" || !writer.hasPeers)
        ? cachedToken
        : await writer.run(findToken);
    if (!token || token.kind === "link" || (token.expires_at !== null && token.expires_at < clock.now()))
      return null;
    const { subject: name, role, kind, id } = token;
    const actor = kind === "api" ? `token:${name}` : name;
    return { name, role, actor, sessionId: kind === "session" ? id : null };
  };
}

const getRank = (role: string) => (userRole.options as string[]).indexOf(role);

function isRoleAllowed(access: Access | undefined, role: Role): boolean {
  if (access === "agent") return role === "validator" || role === "prober";
  if (access === undefined) return false;
  return access === role || (getRank(access) >= 0 && getRank(role) >= getRank(access));
}

/** Denies by default: an undefined `access` rejects every role. */
export function authorize(principal: Principal | null, access: Access | undefined): Principal {
  if (!principal)
    throw new AppError("unauthorized", "Log in, or send a valid token as `Authorization: Bearer TOKEN`.");
  if (isRoleAllowed(access, principal.role)) return principal;
  const { name, role } = principal;
  throw new AppError("forbidden", `This needs the role ${access}; ${name} has the role ${role}.`);
}
