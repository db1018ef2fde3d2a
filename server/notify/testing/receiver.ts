import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A webhook on loopback. Responds with `statuses` in order, then with 204; null sends no response. */
export async function startReceiver(statuses = []) {
  const requests = [];
  const arrivals = new EventEmitter();
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const status = statuses[requests.length];
    requests.push({ headers: request.headers, body, json: JSON.parse(body) });
    if (status !== null) response.writeHead(status ?? 204, { location: "/elsewhere" }).end();
    arrivals.emit("request");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${server.address().port}/hooks/secret-path`,
    requests,
    async waitForRequests(count) {
      while (requests.length < count) await once(arrivals, "request");
      return requests;
    },
  };
}
