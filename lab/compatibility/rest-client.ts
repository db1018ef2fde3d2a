/** HTTP calls by literal route. This module imports no contract, so a contract change cannot change a request. */

export interface RestResponse<Body = unknown> {
  status: number;
  headers: Headers;
  body: Body;
}

export class RestClient {
  constructor(
    readonly serverUrl: string,
    private readonly headers: Record<string, string> = {},
  ) {}

  withToken(token: string): RestClient {
    return new RestClient(this.serverUrl, { authorization: `Bearer ${token}` });
  }

  withCookie(cookie: string): RestClient {
    return new RestClient(this.serverUrl, { cookie });
  }

  /** `route` is a method and a path, such as `GET /admin/runs`. */
  async sendRequest<Body>(route: string, body?: object): Promise<RestResponse<Body>> {
    const [method, path] = route.split(" ");
    const response = await fetch(`${this.serverUrl}${path}`, {
      method,
      headers: { ...(body && { "content-type": "application/json" }), ...this.headers },
      body: body && JSON.stringify(body),
    });
    return { status: response.status, headers: response.headers, body: await response.json() };
  }

  /** Returns the response body. Throws unless the status is 200. */
  async callRoute<Body>(route: string, body?: object): Promise<Body> {
    const response = await this.sendRequest<Body>(route, body);
    if (response.status === 200) return response.body;
    throw new Error(`${route} returned ${response.status}: ${JSON.stringify(response.body)}`);
  }

  /** Returns the session cookie as `name=value`, or undefined if the login is rejected. */
  async logIn(name: string, password: string): Promise<string | undefined> {
    const { headers } = await this.sendRequest("POST /trpc/auth.logIn", { name, password });
    return headers.get("set-cookie")?.split(";")[0];
  }
}
