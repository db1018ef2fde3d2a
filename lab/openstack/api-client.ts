/** Calls the lab's APIs independently of the client under test. */
import type { CloudConfig } from "../../server/providers/openstack/config.ts";
import type { Inventory } from "./inventory.ts";

/** `route` is a method and a path, such as `GET /floatingips`. Resolves with the parsed body, or null if it is empty. */
// biome-ignore lint/suspicious/noExplicitAny: tests assert on the response, so it has no schema here.
export type ApiCall = (route: string, body?: object) => Promise<any>;

/** Each call rejects with `ApiError` unless the status is 2xx. */
export interface ApiClient {
  callIdentity: ApiCall;
  /** Paths are relative to `/v2.0`. */
  callNetwork: ApiCall;
  callCompute: ApiCall;
}

export class ApiError extends Error {
  constructor(
    request: string,
    readonly status: number,
    readonly body: string,
  ) {
    super(`${request} returned ${status}: ${body}`);
  }
}

/** The first microversion in which a rebuild accepts user data. */
const COMPUTE_MICROVERSION = "2.57";

async function sendRequest(baseUrl: string, route: string, body?: object, headers: object = {}) {
  const [method, path] = route.split(" ");
  const response = await fetch(baseUrl + path, {
    method,
    headers: { "content-type": "application/json", ...headers },
    body: body && JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw new ApiError(`${method} ${baseUrl}${path}`, response.status, text);
  return { headers: response.headers, body: JSON.parse(text || "null") };
}

function buildAuthRequest(credential: CloudConfig["credential"]): object {
  if (credential.kind === "password") {
    const { user, password, project } = credential;
    return {
      identity: { methods: ["password"], password: { user: { password, ...user } } },
      scope: { project },
    };
  }
  const { kind: _, ...application_credential } = credential;
  return { identity: { methods: ["application_credential"], application_credential } };
}

export async function logIn(inventory: Inventory, credential: CloudConfig["credential"]): Promise<ApiClient> {
  const auth = buildAuthRequest(credential);
  const login = await sendRequest(inventory.auth_url, "POST /auth/tokens", { auth });
  const headers = {
    "x-auth-token": login.headers.get("x-subject-token"),
    "x-openstack-nova-api-version": COMPUTE_MICROVERSION,
  };
  const createCall =
    (baseUrl: string): ApiCall =>
    async (route, body) =>
      (await sendRequest(baseUrl, route, body, headers)).body;
  return {
    callIdentity: createCall(inventory.auth_url),
    callNetwork: createCall(`${inventory.network_url}/v2.0`),
    callCompute: createCall(inventory.compute_url),
  };
}
