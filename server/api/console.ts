import helmet from "@fastify/helmet";
import staticFiles from "@fastify/static";
import type { FastifyInstance } from "fastify";
import { resolvePackagePath } from "../../shared/paths.ts";

/** Unknown paths under these prefixes return 404 instead of index.html. */
const API_PATH = /^\/(admin|agent|trpc|assets)(\/|$)/;

export async function serveConsole(
  app: FastifyInstance,
  directory = resolvePackagePath("dist/web"),
): Promise<void> {
  await app.register(helmet, {
    // The console may be served over plain HTTP on loopback, and HSTS is the operator's decision.
    contentSecurityPolicy: {
      directives: {
        upgradeInsecureRequests: null,
        styleSrc: ["'self'", "'unsafe-inline'"],
        fontSrc: ["'self'"],
      },
    },
    strictTransportSecurity: false,
    referrerPolicy: { policy: "same-origin" },
  });
  await app.register(staticFiles, { root: directory, serve: false, preCompressed: true });

  // Asset file names contain a content hash.
  app.get<{ Params: { file: string } }>("/assets/:file", (request, reply) =>
    reply.sendFile(`assets/${request.params.file}`, { immutable: true, maxAge: "1y" }),
  );
  app.get("/*", (request, reply) =>
    API_PATH.test(request.url) ? reply.callNotFound() : reply.sendFile("index.html"),
  );
}
