import { z } from "zod";
import type { Credential, Service } from "../../server/providers/openstack/config.ts";
import { type Clock, formatIsoTime } from "../../shared/clock.ts";
import { type ApiRequest, type ApiResponse, createHtmlResponse, parseRequestJson } from "./api.ts";

export const PROJECT = { id: "5a1b0000000000000000000000000001", name: "lab" };
export const REGION = "RegionOne";
const USER = { id: "5a1b0000000000000000000000000002", name: "lab" };
const domain = { id: "default" };

/** The test credentials of the simulated cloud's clouds.yaml. `healer` can access only Nova. */
export const CREDENTIALS = {
  lab: {
    kind: "password",
    user: { name: USER.name, domain },
    password: "simulated-password",
    project: { name: PROJECT.name, domain },
  },
  "lab-appcred": { kind: "application", id: "lab-appcred", secret: "simulated-secret" },
  healer: { kind: "application", id: "healer", secret: "simulated-healer-secret" },
} satisfies Record<string, Credential>;
export type CloudName = keyof typeof CREDENTIALS;

const reference = z.object({
  id: z.string().optional(),
  name: z.string().optional(),
  domain: z.object({}).optional(),
});
const loginSchema = z.object({
  auth: z.object({
    identity: z.object({
      password: z.object({ user: reference.extend({ password: z.string() }) }).optional(),
      application_credential: z.object({ id: z.string(), secret: z.string() }).optional(),
    }),
    scope: z.object({ project: reference }).optional(),
  }),
});

const refersTo = ({ id, name, domain }: z.infer<typeof reference>, target: { id: string; name: string }) =>
  id === target.id || (name === target.name && domain !== undefined);

const toError = (code: number, title: string, message: string): ApiResponse => ({
  status: code,
  body: { error: { code, title, message } },
});
const UNAUTHORIZED_MESSAGE = "The request you have made requires authentication.";
export const UNAUTHORIZED = toError(401, "Unauthorized", UNAUTHORIZED_MESSAGE);

export class KeystoneApi {
  roles = ["member", "reader"];
  loginCount = 0;
  /** What tokens are scoped to. Neutron's resources stay in `PROJECT`. */
  project = PROJECT;
  /** The path of the compute endpoint in the catalog. */
  computePath = "/compute/v2.1";
  private readonly tokens = new Map<string, { cloud: CloudName; expiresAt: number }>();

  constructor(
    private readonly clock: Clock,
    private readonly tokenSeconds: number,
  ) {}

  revokeTokens(): void {
    this.tokens.clear();
  }

  isAuthorized(request: ApiRequest, service: Service): boolean {
    const token = this.tokens.get(request.headers["x-auth-token"] ?? "");
    if (!token || token.expiresAt <= this.clock.now()) return false;
    return token.cloud !== "healer" || service === "compute";
  }

  handle(request: ApiRequest): ApiResponse {
    if (request.method !== "POST" || request.parts.join("/") !== "auth/tokens")
      return createHtmlResponse(404, "Not Found");
    const auth = loginSchema.safeParse(parseRequestJson(request)).data?.auth;
    if (!auth) return toError(400, "Bad Request", "Invalid input for field auth.");
    const { password, application_credential: application } = auth.identity;
    if (application) {
      const { id, secret } = application;
      if (id !== "lab-appcred" && id !== "healer")
        return toError(404, "Not Found", `Could not find Application Credential: ${id}.`);
      if (secret !== CREDENTIALS[id].secret || auth.scope) return UNAUTHORIZED;
      return this.issueToken(request, id, true);
    }
    const isValid =
      password && refersTo(password.user, USER) && password.user.password === CREDENTIALS.lab.password;
    if (!isValid || (auth.scope && !refersTo(auth.scope.project, PROJECT))) return UNAUTHORIZED;
    return this.issueToken(request, "lab", auth.scope !== undefined);
  }

  private issueToken({ url }: ApiRequest, cloud: CloudName, scoped: boolean): ApiResponse {
    const now = this.clock.now();
    const expiresAt = now + this.tokenSeconds * 1000;
    const value = `simulated-token-${++this.loginCount}`;
    this.tokens.set(value, { cloud, expiresAt });
    const createCatalogEntry = (type: Service, path: string) => ({
      type,
      endpoints: [{ interface: "public", region: REGION, region_id: REGION, url: url.origin + path }],
    });
    const scope = {
      project: this.project,
      roles: this.roles.map((name) => ({ id: name, name })),
      catalog: [createCatalogEntry("network", "/network"), createCatalogEntry("compute", this.computePath)],
    };
    const token = {
      issued_at: formatIsoTime(now),
      expires_at: formatIsoTime(expiresAt),
      user: USER,
      ...(scoped && scope),
    };
    return { status: 201, headers: { "x-subject-token": value }, body: { token } };
  }
}
