import { getEventListeners } from "node:events";
import { describe, expect, test } from "vitest";
import { INTERACTIVE } from "../provider.ts";
import { READ_TIMEOUT_MS, WRITE_TIMEOUT_MS } from "./session.ts";
import { ADDRESSES, createCloudFixture } from "./testing/cloud-fixture.ts";

const createResponse = (status, body = "", headers = {}) => ({ status, headers, body });
const isLogin = ({ url }) => url.endsWith("/auth/tokens");
/** Forwards logins, and handles Neutron requests with `respond`. */
const mockNeutron = (respond) => ({
  between: (request, forward) => (isLogin(request) ? forward(request) : respond(request, forward)),
});

describe("failures", () => {
  test.each([
    ["refusing", 3, "unavailable", /ECONNREFUSED/],
    ["503", 3, "unavailable", /503 Service Unavailable/],
    ["hanging", 1, "timeout", /timed out after/],
  ])(
    "with the API %s, a read is sent %i times and a write once",
    async (mode, readCount, failure, pattern) => {
      const message = expect.stringMatching(pattern);
      const {
        cloud,
        simulated,
        slots,
        readFloatingIp: read,
        measureCall: outcome,
        countRequests: sent,
      } = createCloudFixture();
      const ip = await read();
      simulated.faults.api = mode;
      expect(await outcome(cloud.ping())).toMatchObject({ failure: "unavailable", message });
      expect(await outcome(cloud.attach(ip, slots[0]))).toMatchObject({ failure, message });
      expect([sent("test_read"), sent("attach")]).toEqual([readCount, 1]);
    },
  );

  test("an interactive call fails on the first timeout, but retries an immediate failure", async () => {
    const {
      cloud,
      simulated,
      readFloatingIp: read,
      measureCall: outcome,
      countRequests: sent,
    } = createCloudFixture();
    await read();
    for (const mode of ["hanging", "503"]) {
      simulated.faults.api = mode;
      expect((await outcome(cloud.ping(INTERACTIVE))).ms).toBeLessThanOrEqual(READ_TIMEOUT_MS);
    }
    expect(sent("test_read")).toBe(1 + 3);
  });

  test("a read that fails twice still succeeds, after exponential backoff with jitter", async () => {
    let failures = 2;
    const {
      cloud,
      measureCall: outcome,
      calls,
    } = createCloudFixture(
      mockNeutron((request, forward) => (failures-- > 0 ? createResponse(502) : forward(request))),
    );
    const { ms } = await outcome(cloud.ping());
    expect(ms).toBeGreaterThan(1125);
    expect(ms).toBeLessThan(1500);
    expect(calls.map((call) => call.outcome)).toEqual(["ok", "unavailable", "unavailable", "ok"]);
  });

  test.each([
    [createResponse(504), "timeout"],
    [createResponse(500, "<html>"), "unavailable"],
    [createResponse(403, "null"), "refused"],
    [createResponse(302, "", { location: "http://other.invalid/" }), "unavailable"],
    [createResponse(200, "<html>Sign in</html>"), "unavailable"],
    [
      createResponse(200, '{"floatingip":{"id":"x","floating_ip_address":"203.0.113.1","port_id":null}}'),
      "unavailable",
    ],
  ])("a write with the response %o is %s and is not repeated", async (respond, failure) => {
    const {
      cloud,
      slots,
      readFloatingIp: read,
      measureCall: outcome,
      countRequests: sent,
    } = createCloudFixture(
      mockNeutron((request, forward) => (request.method === "PUT" ? respond : forward(request))),
    );
    expect(await outcome(cloud.attach(await read(), slots[0]))).toMatchObject({ failure });
    expect(sent("attach")).toBe(1);
  });

  test("a write whose login hangs fails as unavailable, not as timeout", async () => {
    const {
      cloud,
      clock,
      simulated,
      slots,
      readFloatingIp: read,
      measureCall: outcome,
    } = createCloudFixture();
    const ip = await read();
    await clock.advance(3_600_000);
    simulated.faults.api = "hanging";
    expect(await outcome(cloud.attach(ip, slots[0]))).toMatchObject({
      failure: "unavailable",
      ms: READ_TIMEOUT_MS,
    });
  });

  test.each([
    ["lostReplies", { failure: "timeout", ms: WRITE_TIMEOUT_MS }],
    ["lateWrites", { failure: "timeout", ms: WRITE_TIMEOUT_MS }],
    ["cutReplies", { failure: "unavailable", ms: 0 }],
  ])("with %s a write fails but is applied", async (fault, expected) => {
    const { cloud, simulated, slots, readFloatingIp: read, measureCall: outcome } = createCloudFixture();
    simulated.faults[fault] = 1;
    expect(await outcome(cloud.attach(await read(), slots[0]))).toMatchObject(expected);
    expect(simulated.getAttachedSlot(ADDRESSES[0])).toEqual(slots[0]);
  });
});

describe("429", () => {
  test("an attach is not sent again, and Retry-After delays the next permit and every read", async () => {
    const {
      cloud,
      clock,
      simulated,
      slots,
      readFloatingIp: read,
      measureCall: outcome,
      countRequests: sent,
    } = createCloudFixture();
    const ip = await read();
    Object.assign(simulated.faults, { rateLimited: 1, retryAfterSeconds: 7 });
    await expect(cloud.attach(ip, slots[0])).rejects.toMatchObject({ failure: "rate_limited" });
    await expect(cloud.attach(ip, slots[0])).rejects.toThrow("Retry-After ends in 7 s");
    await clock.advance(1000);
    const permit = cloud.acquireWritePermit(new AbortController().signal);
    expect((await outcome(Promise.race([permit, cloud.ping()]))).ms).toBe(6000);
    expect(sent("attach")).toBe(1);
  });

  test("Retry-After may be a date, and may come from Keystone", async () => {
    let rejectionsLeft = 1;
    const {
      cloud,
      clock,
      measureCall: outcome,
    } = createCloudFixture({
      between: (request, forward) =>
        rejectionsLeft-- > 0
          ? createResponse(429, "", { "retry-after": new Date(clock.now() + 9000).toUTCString() })
          : forward(request),
    });
    expect(await outcome(cloud.ping())).toEqual({ ms: 9000 });
  });

  test.each([
    [1, 31],
    [3600, 1],
  ])(
    "a persistent 429 with Retry-After %i s is unavailable after %i attempts",
    async (retryAfterSeconds, attemptCount) => {
      const { cloud, simulated, measureCall: outcome, countRequests: sent } = createCloudFixture();
      Object.assign(simulated.faults, { rateLimited: 100, retryAfterSeconds });
      expect(await outcome(cloud.ping())).toMatchObject({ failure: "unavailable" });
      expect(sent("test_read")).toBe(attemptCount);
    },
  );
});

describe("tokens", () => {
  test("a login needs no names of users, projects or roles", async () => {
    const { cloud, readFloatingIp: read } = createCloudFixture({
      async between(request, forward) {
        const respond = await forward(request);
        if (!request.url.endsWith("/auth/tokens")) return respond;
        const { expires_at, issued_at, catalog, project } = JSON.parse(respond.body).token;
        const token = { expires_at, issued_at, catalog, project: { id: project.id } };
        return { ...respond, body: JSON.stringify({ token }) };
      },
    });
    expect(await read()).toMatchObject({ portId: null });
    expect(await cloud.getIdentity()).toMatchObject({ userName: "", roles: [] });
  });

  test("concurrent calls with a revoked token share one login", async () => {
    const {
      cloud,
      simulated,
      measureCall: outcome,
      countRequests: sent,
    } = createCloudFixture({ cloudOptions: { delays: { readMs: [1, 50] } } });
    await outcome(cloud.ping());
    simulated.keystone.revokeTokens();
    expect((await outcome(Promise.all(Array.from({ length: 40 }, () => cloud.ping())))).value).toHaveLength(
      40,
    );
    expect(sent("login")).toBe(2);
  });

  test("token renewal prevents any 401 during 24 hours of calls", async () => {
    const { cloud, clock, calls, countRequests: sent } = createCloudFixture();
    for (let minute = 0; minute < 24 * 60; minute++) await Promise.all([cloud.ping(), clock.advance(60_000)]);
    expect(calls.filter(({ outcome }) => outcome !== "ok")).toEqual([]);
    expect(sent("login")).toBe(25);
  });

  test("the old token is used while its renewal hangs", async () => {
    let logins = 0;
    const {
      cloud,
      clock,
      measureCall: outcome,
    } = createCloudFixture({
      between: (request, forward) =>
        isLogin(request) && logins++ ? new Promise(() => {}) : forward(request),
    });
    await cloud.ping();
    await clock.advance(3_500_000);
    expect(await outcome(cloud.ping())).toEqual({ ms: 0 });
    expect(logins).toBe(2);
  });

  test("a token without a project is not used", async () => {
    const { readFloatingIp: read, measureCall: outcome } = createCloudFixture({
      between: (request, forward) =>
        forward({
          ...request,
          body: JSON.stringify({ auth: { identity: JSON.parse(request.body).auth.identity } }),
        }),
    });
    expect((await outcome(read())).message).toContain("belongs to no project");
  });

  test.each([
    ["https://n.example.org:9696//", "https://n.example.org:9696/v2.0"],
    ["https://n.example.org/networking/v2.0/", "https://n.example.org/networking/v2.0"],
    ["http://v2/neutron", "http://v2/neutron/v2.0"],
  ])("the endpoint %s is called as %s", async (network, base) => {
    const urls = [];
    const respond = ({ url }) => urls.push(url) && createResponse(200, '{"floatingips":[]}');
    await createCloudFixture({ ...mockNeutron(respond), config: { endpoints: { network } } }).cloud.ping();
    expect(urls).toEqual([`${base}/floatingips?limit=1&fields=id`]);
  });
});

describe("concurrency limit", () => {
  const slow = { cloudOptions: { delays: { readMs: 10_000 } } };

  test("concurrency is bounded, and the wait for a permit is not part of the timeout", async () => {
    const { cloud, measureCall: outcome, calls } = createCloudFixture(slow);
    cloud.setConcurrency(2);
    expect((await outcome(Promise.all(Array.from({ length: 10 }, () => cloud.ping())))).ms).toBe(50_000);
    expect(calls.slice(1)).toEqual(
      Array(10).fill({ service: "network", operation: "test_read", outcome: "ok", ms: 10_000 }),
    );
  });

  test("beforeSend runs after the wait, and stops the write", async () => {
    const { cloud, simulated, slots, readFloatingIp: read, measureCall: outcome } = createCloudFixture(slow);
    const { value: ip } = await outcome(read());
    cloud.setConcurrency(1);
    cloud.ping();
    const beforeSend = () => {
      throw new Error("no longer the leader");
    };
    expect(await outcome(cloud.attach(ip, slots[0], { beforeSend }))).toEqual({
      message: "no longer the leader",
      ms: 10_000,
    });
    expect(simulated.listAttachments()).toEqual([]);
  });

  test.each(["abort", "close"])(
    "on %s a sent write is a timeout, and a waiting one is never sent",
    async (trigger) => {
      const {
        cloud,
        clock,
        simulated,
        slots,
        readFloatingIp: read,
        measureCall: outcome,
      } = createCloudFixture({
        cloudOptions: { delays: { attachMs: 500 } },
      });
      const ips = [await read(0), await read(1)];
      const controller = new AbortController();
      cloud.setConcurrency(1);
      clock.setTimer(100, () => (trigger === "abort" ? controller.abort() : cloud.close()));
      const writes = ips.map((ip, index) =>
        cloud.attach(ip, slots[index], controller).catch((error) => error.failure),
      );
      expect(await outcome(Promise.all(writes))).toEqual({ value: ["timeout", "unavailable"], ms: 100 });
      expect(simulated.listAttachments()).toMatchObject([{ address: ADDRESSES[0] }]);
      expect(getEventListeners(controller.signal, "abort")).toEqual([]);
    },
  );
});

describe("lists", () => {
  const createRow = (id) => ({ id, floating_ip_address: `203.0.113.${id}`, port_id: null });
  const createPage = (ids, next) =>
    createResponse(
      200,
      JSON.stringify({
        floatingips: ids.map(createRow),
        floatingips_links: next && [{ rel: "next", href: next }],
      }),
    );

  test("only the marker of a next link is used, and repeated rows are deduplicated", async () => {
    const urls = [];
    const pages = [
      createPage(["1", "2"], "http://internal.invalid/v2.0/floatingips?marker=m"),
      createPage(["1", "3"]),
    ];
    const { cloud } = createCloudFixture(mockNeutron(({ url }) => pages[urls.push(url) - 1]));
    expect((await cloud.listFloatingIps()).map(({ id }) => id)).toEqual(["1", "2", "3"]);
    expect(urls[1]).toBe(`${urls[0]}&marker=m`);
  });

  test("a pagination loop is an error, not a truncated list", async () => {
    const { cloud } = createCloudFixture(mockNeutron(() => createPage(["1"], "?marker=1")));
    await expect(cloud.listFloatingIps()).rejects.toThrow("does not terminate");
  });

  test("rows are checked against a filter that the cloud ignored", async () => {
    const { cloud, readFloatingIp: read } = createCloudFixture(mockNeutron(() => createPage(["1", "2"])));
    expect((await read(1)).id).toBe("2");
    expect(await read(2)).toBeNull();
    expect(await cloud.listFloatingIps({ portIds: ["p"] })).toEqual([]);
  });

  test("a row without port_id is not treated as a free address", async () => {
    const { readFloatingIp: read } = createCloudFixture(
      mockNeutron(() =>
        createResponse(200, JSON.stringify({ floatingips: [{ ...createRow("1"), port_id: undefined }] })),
      ),
    );
    await expect(read()).rejects.toThrow(/cannot be parsed.*port_id/);
  });

  test("getPort throws on a 404 other than PortNotFound", async () => {
    await expect(
      createCloudFixture(mockNeutron(() => createResponse(404, "<html>"))).cloud.getPort("p"),
    ).rejects.toThrow("404 Not Found");
  });

  test("many port ids are split into several paginated queries", async () => {
    const { cloud, simulated, countRequests: sent } = createCloudFixture({ cloudOptions: { pageCap: 40 } });
    const addresses = Array.from({ length: 120 }, (_, host) => `198.51.100.${host}`);
    simulated.addFloatingIps(addresses);
    const portIds = addresses.map((address) => simulated.customerAttach(address).portId);
    expect((await cloud.listFloatingIps({ portIds })).map(({ address }) => address)).toEqual(addresses);
    expect(sent("list_floating_ips")).toBe(5);
  });
});
