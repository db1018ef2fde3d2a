import { createServer, type RequestListener } from "node:http";
import type { HttpRequest, HttpResponse } from "../../server/providers/openstack/transport.ts";
import { serveOnLoopback } from "../loopback.ts";

/** Calls `respond` at most once: with the response, or with an error if the connection is reset. */
export type Handler = (request: HttpRequest, respond: (result: HttpResponse | Error) => void) => void;

export const createRequestListener =
  (handler: Handler): RequestListener =>
  (request, response) => {
    let body = "";
    request.setEncoding("utf8");
    request.on("data", (chunk) => {
      body += chunk;
    });
    request.on("end", () => {
      const { socket } = request;
      const url = `${"encrypted" in socket ? "https" : "http"}://127.0.0.1:${socket.localPort}${request.url}`;
      if (!URL.canParse(url)) return response.writeHead(400).end();
      const method = request.method as HttpRequest["method"];
      handler({ method, url, headers: request.headers as HttpRequest["headers"], body }, (result) => {
        if (result instanceof Error) response.destroy();
        else response.writeHead(result.status, result.headers).end(result.body);
      });
    });
  };

export const listenOnLoopback = (handler: Handler) =>
  serveOnLoopback(createServer({ keepAliveTimeout: 60_000 }, createRequestListener(handler)));
