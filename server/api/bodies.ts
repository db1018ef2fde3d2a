/** Reads request bodies with size limits. docs/LISTS.md gives the limits for address lists. */
import { promisify } from "node:util";
import type { FastifyInstance, FastifyRequest } from "fastify";
import pLimit from "p-limit";
import { readStreamToBuffer } from "../../shared/address-lists/read-stream.ts";
import type { Clock } from "../../shared/clock.ts";
import { MAX_LIST_BYTES } from "../../shared/contracts/limits.ts";
import { AppError } from "../../shared/errors.ts";
import { parseJsonWithinLimits } from "./json-limits.ts";
import { requireMinimumRate } from "./upload-rate.ts";

const MB = 2 ** 20;
const MAX_BODY_BYTES = MB;
/** Fits MAX_RUN_ADDRESSES strings, with indentation. */
const MAX_JSON_LIST_BYTES = 32 * MB;
export const FILE_CONTENT_TYPE = "application/octet-stream";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The body may be a whole address list. */
    large?: boolean;
  }
}

export const isBatch = ({ query }: FastifyRequest): boolean => (query as { batch?: string }).batch === "1";
const acceptsList = (request: FastifyRequest) => !!request.routeOptions.config.large && !isBatch(request);
const isFile = ({ headers }: FastifyRequest) =>
  !!headers["content-type"]?.toLowerCase().startsWith(FILE_CONTENT_TYPE);

/** Rejects a Content-Length above `limit` immediately. `read` also enforces `limit` while streaming. */
function createLimitedReader(request: FastifyRequest, limit: number, remedy = "") {
  const createSizeError = () =>
    new AppError("too_large", `The body may be at most ${limit / MB} MB.${remedy}`);
  const size = Number(request.headers["content-length"] ?? limit);
  if (size > limit) throw createSizeError();
  async function read(): Promise<Buffer> {
    const bytes = await readStreamToBuffer(request.raw, size).catch((cause) => {
      throw new AppError("invalid_input", "The request body is truncated.", { cause });
    });
    if (bytes) return bytes;
    // Drain the body: a client may not read the response until it has finished sending.
    request.raw.resume();
    throw createSizeError();
  }
  return { size, read };
}

/** `rest` parses any content type as JSON, so that plain `curl -d` works; tRPC does its own parsing. */
export function createBodyParsers(root: FastifyInstance, clock: Clock) {
  const parse = promisify<FastifyRequest, string, unknown>(root.getDefaultJsonParser("error", "error"));
  // Only one large list fits in memory; the others wait under TCP backpressure.
  const runSerially = pLimit(1);

  function handleListRequest(request: FastifyRequest, callHandler: () => unknown): unknown {
    const isFileBody = isFile(request);
    const remedy = isFileBody
      ? " Keep only the list's address column, or split it up."
      : " Write neighbouring addresses as ranges, or split the list up.";
    const limit = isFileBody ? MAX_LIST_BYTES : MAX_JSON_LIST_BYTES;
    const { size, read } = createLimitedReader(request, limit, remedy);
    const readAndHandle = async () => {
      request.body = await requireMinimumRate(request.raw, clock, read()).then((file) =>
        isFileBody ? { file } : parseJsonWithinLimits(file, true),
      );
      try {
        return await callHandler();
      } finally {
        // An idle connection may retain its last request.
        request.body = undefined;
      }
    };
    return size > MAX_BODY_BYTES ? runSerially(readAndHandle) : readAndHandle();
  }

  const createParserPlugin =
    (type: string, convert: (request: FastifyRequest, json: string) => Promise<unknown>) =>
    (app: FastifyInstance): void => {
      app.removeAllContentTypeParsers();
      app.addContentTypeParser([type, FILE_CONTENT_TYPE], async (request: FastifyRequest) => {
        if (acceptsList(request)) return undefined;
        const bytes = await createLimitedReader(request, MAX_BODY_BYTES).read();
        await parseJsonWithinLimits(bytes, false);
        return convert(request, bytes.toString());
      });
      app.addHook("onRoute", (route) => {
        const { handler, config } = route;
        if (!config?.large) return;
        route.handler = (request, reply) => {
          const callHandler = () => handler.call(app, request, reply);
          return acceptsList(request) ? handleListRequest(request, callHandler) : callHandler();
        };
      });
    };

  return {
    rest: createParserPlugin("*", async (request, json) => (json ? parse(request, json) : undefined)),
    trpc: createParserPlugin("application/json", async (_, json) => json),
  };
}
