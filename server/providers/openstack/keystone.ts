import { z } from "zod";
import type { Clock } from "../../../shared/clock.ts";
import { ProviderError } from "../provider.ts";
import { catalogSchema, resolveEndpoint } from "./catalog.ts";
import type { CloudConfig, Service } from "./config.ts";
import { getResponseHeader, parseResponse, toProviderError } from "./responses.ts";
import type { HttpResponse } from "./transport.ts";

export interface Identity {
  userName: string;
  projectId: string;
  projectName: string;
  roles: string[];
}

export interface Token {
  value: string;
  identity: Identity;
  /** The service's URL, with its version. */
  endpoint: string;
  renewAt: number;
  expiresAt: number;
}

const RENEW_AHEAD_MS = 120_000;
/** Keystone can lock an account after a few wrong passwords, so a rejected login is not retried for this long. */
const REJECTION_PAUSE_MS = 30_000;
const RENEWAL_PAUSE_MS = 5_000;

const timestampSchema = z.string().transform(Date.parse).pipe(z.number());
/** Names are only displayed, so they are optional. */
const namedSchema = z.object({ name: z.string().default("") });
const loginSchema = z.object({
  token: z.object({
    issued_at: timestampSchema.optional(),
    expires_at: timestampSchema,
    user: namedSchema.prefault({}),
    project: namedSchema.extend({ id: z.string() }).optional(),
    roles: z.array(namedSchema).default([]),
    catalog: catalogSchema.default([]),
  }),
});

function createLoginBody({ credential }: CloudConfig): object {
  if (credential.kind === "password") {
    const { user, password, project } = credential;
    return {
      identity: { methods: ["password"], password: { user: { ...user, password } } },
      scope: { project },
    };
  }
  // An application credential implies its project; Keystone rejects it together with a scope.
  const { kind: _, ...application_credential } = credential;
  return { identity: { methods: ["application_credential"], application_credential } };
}

/** Caches a token for one service. Concurrent callers share one login. */
export class Keystone {
  private current: Token | null = null;
  private pending: Promise<Token> | null = null;
  private rejection: { error: ProviderError; until: number } | null = null;

  constructor(
    private readonly config: CloudConfig,
    private readonly service: Service,
    private readonly clock: Clock,
    private readonly post: (url: string, body: string) => Promise<HttpResponse>,
  ) {}

  getToken(): Token | Promise<Token> {
    const token = this.current;
    const now = this.clock.monotonicNow();
    if (!token || now >= token.expiresAt) return this.joinLogin();
    if (now >= token.renewAt) {
      // The old token stays in use, so a slow or unavailable Keystone delays nothing until it expires.
      token.renewAt = now + RENEWAL_PAUSE_MS;
      this.joinLogin().catch(() => {});
    }
    return token;
  }

  /** Call it after a 401. Does nothing if `token` has already been replaced. */
  discard(token: Token): void {
    if (this.current === token) this.current = null;
  }

  private joinLogin(): Promise<Token> {
    this.pending ??= this.login().finally(() => {
      this.pending = null;
    });
    return this.pending;
  }

  private async login(): Promise<Token> {
    const { config, clock } = this;
    const requestedAt = clock.monotonicNow();
    if (this.rejection && requestedAt < this.rejection.until) throw this.rejection.error;

    const operation = `Login at ${config.authUrl}`;
    const body = JSON.stringify({ auth: createLoginBody(config) });
    const response = await this.post(`${config.authUrl}/auth/tokens`, body);
    if (response.status >= 300) throw this.handleLoginError(toProviderError(operation, response, false));

    const { token } = parseResponse(operation, response, loginSchema);
    const value = getResponseHeader(response, "x-subject-token");
    if (!value)
      throw new ProviderError("unavailable", `${operation}: the response has no X-Subject-Token header`);
    // For an unscoped token Neutron returns empty lists, so every address would appear absent.
    if (!token.project)
      throw new ProviderError("unavailable", `${operation}: the token belongs to no project`);

    // The lifetime is measured on the local clock, which may differ from the cloud's.
    const lifetimeMs = token.expires_at - (token.issued_at ?? clock.now());
    this.current = {
      value,
      identity: {
        userName: token.user.name,
        projectId: token.project.id,
        projectName: token.project.name,
        roles: token.roles.map(({ name }) => name),
      },
      endpoint: resolveEndpoint(config, this.service, token.catalog, token.project.id),
      renewAt: requestedAt + Math.max(lifetimeMs - RENEW_AHEAD_MS, lifetimeMs / 2),
      expiresAt: requestedAt + lifetimeMs,
    };
    return this.current;
  }

  private handleLoginError(cause: ProviderError): ProviderError {
    if (cause.failure !== "refused") return cause;
    const advice = `Check auth_url, the credential and the project of cloud "${this.config.name}".`;
    const error = new ProviderError("unavailable", `${cause.message} ${advice}`, cause.details);
    this.rejection = { error, until: this.clock.monotonicNow() + REJECTION_PAUSE_MS };
    return error;
  }
}
