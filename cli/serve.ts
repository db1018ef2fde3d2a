import { hasAdmin, issueFirstAdminLink } from "../server/access/users.ts";
import { loadCloudConfig } from "../server/providers/factory.ts";
import { AppError } from "../shared/errors.ts";
import { createLog } from "../shared/log.ts";
import { isLocalHost } from "../shared/server-url.ts";
import { readBytes } from "./files.ts";
import { type ConfigFlags, loadConfig, markIfMoved } from "./server-config.ts";
import { waitForStopSignal } from "./signals.ts";

const MIN_ADMIN_TOKEN_LENGTH = 16;

export async function serve(flags: ConfigFlags & { host?: string; port?: number }): Promise<void> {
  const stopped = waitForStopSignal();
  const config = loadConfig(flags);
  const host = flags.host ?? config.host;
  const isLocal = isLocalHost(host);
  const adminToken = process.env.IPVET_ADMIN_TOKEN?.trim() || undefined;
  const log = createLog(config.log_level);

  if (adminToken && adminToken.length < MIN_ADMIN_TOKEN_LENGTH) {
    const problem = `IPVET_ADMIN_TOKEN is shorter than ${MIN_ADMIN_TOKEN_LENGTH} characters. Make one with: openssl rand -hex 32`;
    if (!isLocal) throw new AppError("invalid_input", problem);
    log.warn(problem);
  }
  if (!isLocal && !config.tls)
    log.warn("Serving plain HTTP beyond loopback. Set `tls`, or put a proxy with TLS in front.");
  const cloud = loadCloudConfig({ ...process.env, OS_CLOUD: config.cloud ?? process.env.OS_CLOUD });
  if (!cloud) log.warn("No cloud is configured (OS_CLOUD), so only profiles of server-side checks can run.");

  // Imported late, so that an invalid configuration fails fast.
  const { startServer } = await import("../server/server.ts");
  const server = await startServer({
    ...config,
    host,
    port: flags.port ?? config.port,
    tls: config.tls && { cert: readBytes(config.tls.cert), key: readBytes(config.tls.key) },
    trustedProxies: config.trusted_proxies,
    adminToken,
    cloud,
    loadNamedCloud: (name) => loadCloudConfig(process.env, name),
    healingVariable: process.env.IPVET_HEALING,
    log,
  });
  try {
    markIfMoved(config);
    log.info({ url: server.url, database: config.databaseUrl ? "postgresql" : config.dataDir }, "Listening");
    const link =
      !adminToken && (await server.context.writer.run((tx) => !hasAdmin(tx) && issueFirstAdminLink(tx)));
    if (link) {
      const url = new URL(`/login#token=${link}`, config.public_url ?? server.url);
      console.error(
        `\nNo admin has a password yet. This link logs in as one, once, within a day:\n\n  ${url}\n`,
      );
    }
    await stopped;
  } finally {
    await server.close();
  }
  log.info("Stopped");
}
