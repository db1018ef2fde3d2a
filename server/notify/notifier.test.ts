import { createHmac } from "node:crypto";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { getFreePort } from "../../lab/free-port.ts";
import { parseConfig } from "../config.ts";
import { getIp, startHarness } from "../testing/harness.ts";
import { neutralizeMarkup } from "./messages.ts";
import { createNotifier } from "./notifier.ts";
import { startReceiver } from "./testing/receiver.ts";

const secret = "0123456789abcdef-secret";
const NOW = Date.UTC(2030, 0, 1);
const createHoldLifted = (seconds) => ({
  type: "hold_lifted",
  at: NOW,
  run_id: null,
  payload: { reason: "echo_down", seconds },
});
const parseWebhooks = (...webhooks) => parseConfig({ webhooks }, () => {}).webhooks;

/** Retry delays are recorded and skipped. Request timeouts fire only when the test calls them. */
function startNotifier(...webhooks) {
  const logged = [];
  const retryDelays = [];
  const timeouts = new Set();
  const after = (ms, callback) => {
    if (ms === 10_000) timeouts.add(callback);
    else setImmediate(callback, retryDelays.push(ms));
    return () => timeouts.delete(callback);
  };
  const log = pino({ base: null }, { write: (line) => logged.push(JSON.parse(line)) });
  const notifier = createNotifier(parseWebhooks(...webhooks), {
    clock: { now: () => NOW, setTimer: after },
    random: () => 0.5,
    log,
  });
  onTestFinished(notifier.close);
  return { ...notifier, logged, retryDelays, timeouts };
}

test("signs the timestamp and body, and retries a message with the same id", async () => {
  const receiver = await startReceiver([503, null]);
  const { notify, timeouts } = startNotifier({ url: receiver.url, secret });
  notify(createHoldLifted(12));
  await receiver.waitForRequests(2);
  for (const fireTimeout of timeouts) fireTimeout();
  const [first, , { headers, body, json }] = await receiver.waitForRequests(3);

  expect(json).toEqual({
    ...createHoldLifted(12),
    id: first.json.id,
    at: "2030-01-01T00:00:00.000Z",
    text: "ipvet: The hold (echo_down) was lifted after 12 s.",
  });
  const signature = createHmac("sha256", secret)
    .update(`${NOW / 1000}.${body}`)
    .digest("hex");
  expect(headers).toMatchObject({
    "ipvet-timestamp": `${NOW / 1000}`,
    "ipvet-signature": `sha256=${signature}`,
  });
});

test("stops after 8 attempts, and logs neither the URL nor the secret", async () => {
  const port = await getFreePort();
  const { notify, logged, retryDelays } = startNotifier({
    url: `http://127.0.0.1:${port}/secret-path`,
    secret,
  });
  notify(createHoldLifted(1));
  await vi.waitFor(() => expect(logged).toMatchObject([{ webhook: 0, cause: "ECONNREFUSED" }]), 20_000);
  expect(retryDelays).toEqual([875, 1750, 3500, 7000, 14_000, 28_000, 52_500]);
  expect(JSON.stringify(logged)).not.toMatch(/secret|127\.0/);
});

test.each([302, 404])("neither retries nor follows a %i response", async (status) => {
  const receiver = await startReceiver([status]);
  const { notify, logged } = startNotifier({ url: receiver.url, secret });
  notify(createHoldLifted(1));
  notify(createHoldLifted(2));
  expect((await receiver.waitForRequests(2)).map(({ json }) => json.payload.seconds)).toEqual([1, 2]);
  expect(logged).toMatchObject([{ cause: `HTTP status ${status}` }]);
});

test("a webhook that hangs delays neither another nor the shutdown", async () => {
  const [hanging, healthy] = [await startReceiver([null]), await startReceiver()];
  const { notify, close, logged } = startNotifier({ url: hanging.url, secret }, { url: healthy.url, secret });
  notify(createHoldLifted(1));
  notify(createHoldLifted(2));
  await Promise.all([hanging.waitForRequests(1), healthy.waitForRequests(2)]);
  await close();
  expect(logged.filter(({ webhook }) => webhook === 0)).toMatchObject(
    Array(2).fill({ cause: "the server is stopping" }),
  );
});

test("an escalation evicts another message from a full queue and is sent next", async () => {
  const receiver = await startReceiver();
  const { notify, logged } = startNotifier({ url: receiver.url, secret });
  for (let count = 0; count < 101; count++) notify(createHoldLifted(count));
  notify({
    type: "escalation_raised",
    at: NOW,
    run_id: null,
    payload: { owner: "NOC", explanation: "Why." },
  });
  expect(logged).toMatchObject([{ type: "hold_lifted", cause: "the queue is full (100 messages)" }]);
  expect((await receiver.waitForRequests(2))[1].json.text).toBe("ipvet: Self-healing needs NOC. Why.");
});

test("holds and finished runs are sent to a chat webhook with markup neutralized", async () => {
  const receiver = await startReceiver();
  const { notify } = startNotifier({
    url: receiver.url,
    format: "text",
    chat_id: -100,
    events: ["hold_started", "run_finished"],
  });
  const harness = await startHarness({ server: { notify } });
  await harness.submit([getIp(1)], "self-check", { name: "<!channel> @all" });
  harness.cloud.faults.api = "refusing";
  await harness.v1.claim();
  await harness.wait(20);
  harness.cloud.faults.api = null;
  await harness.wait(30);
  await harness.v1.completeAttempt();
  expect((await receiver.waitForRequests(2)).map(({ json }) => json)).toEqual([
    { chat_id: -100, text: expect.stringMatching(/^ipvet: The queue is on hold\. The cloud API/) },
    { chat_id: -100, text: "ipvet: Run 1 (＜!channel＞ ＠all) is done: 1 pass." },
  ]);
});

test.each([
  ["noc@example.org set echo_urls for 203.0.113.0/24", "noc@example.org set echo_urls for 203.0.113.0/24"],
  ["a.@here &#64;all", "a.＠here ＆＃64;all"],
  ["[pay](https://example.org) www.example.org", "［pay］(https：//example.org) www．example.org"],
  ["*a* _b_ ~c `d` /start", "＊a＊ ＿b＿ ～c ｀d｀ ／start"],
  ["one\n# two\u202e", "one ＃ two "],
])("%j is sanitized to %j", (text, expected) => {
  expect(neutralizeMarkup(text)).toBe(expected);
});

test.each([
  [{ url: "https://example.org/x" }, "webhooks.0.secret: is required"],
  [{ url: "example.org", secret }, "webhooks.0.url: must be an http or https URL"],
  [{ url: "https://me:word@example.org/", secret }, "must not contain a username or password"],
  [{ url: "https://example.org/", secret, events: ["address_done"] }, "webhooks.0.events.0"],
])("rejects the webhook %j", (webhook, message) => {
  expect(() => parseWebhooks(webhook)).toThrow(message);
});
