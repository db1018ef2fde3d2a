/** The TLS keys of clouds.yaml, and the files that they name. */
import { X509Certificate } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { z } from "zod";
import { describeIssues, toErrorMessage } from "../../../shared/errors.ts";
import { createConfigError, type Mapping, readText } from "./config-files.ts";

/** Certificates and key as PEM text. */
export interface TlsConfig {
  verify: boolean;
  ca?: string;
  cert?: string;
  key?: string;
}

const tlsSchema = z
  .object({
    cacert: z.string(),
    cert: z.string(),
    key: z.string(),
    /** A boolean, or a path with the meaning of `cacert`. */
    verify: z.union([z.stringbool(), z.string()]),
    insecure: z.stringbool(),
  })
  .partial();

export const hasVerifyPath = ({ verify }: Mapping): boolean =>
  typeof tlsSchema.shape.verify.safeParse(verify).data === "string";

/** OpenSSL trusts only the files of a CA directory that are named by their subject hash. */
const HASHED_FILE_NAME = /^[0-9a-f]{8}\.\d+$/;

/** Returns null if `path` cannot be listed as a directory. */
function listDirectory(path: string): string[] | null {
  try {
    return readdirSync(path);
  } catch {
    return null;
  }
}

/** Reads a PEM file or an OpenSSL CA directory. `key` is the configuration key, for error messages. */
function readCaCertificates(path: string, key: string): string {
  const paths = listDirectory(path)
    ?.filter((name) => HASHED_FILE_NAME.test(name))
    .map((name) => join(path, name))
    .filter(existsSync) ?? [path];
  if (paths.length === 0)
    throw createConfigError(
      `${key} directory ${resolve(path)} has no hashed certificates; run "openssl rehash" on it`,
    );
  const certificates = paths.map((file) => {
    const pem = readText(file, key);
    try {
      // Node silently ignores a CA file that contains no certificate.
      new X509Certificate(pem);
    } catch (error) {
      throw createConfigError(`${key} ${resolve(file)} must be a PEM file (${toErrorMessage(error)})`);
    }
    return pem;
  });
  return certificates.join("\n");
}

export function loadTlsConfig(values: Mapping): TlsConfig {
  const { data: entry, error } = tlsSchema.safeParse(values);
  if (error) throw createConfigError(describeIssues(error));
  const [caKey, caPath] = entry.cacert ? ["cacert", entry.cacert] : ["verify", entry.verify];
  const ca = typeof caPath === "string" ? readCaCertificates(caPath, caKey) : undefined;
  const cert = entry.cert && readText(entry.cert, "cert");
  // Without `key`, the certificate's file contains the key as well.
  const key = entry.key ? readText(entry.key, "key") : cert;
  try {
    if (cert !== undefined) createSecureContext({ cert, key });
  } catch (error) {
    const message = `cert and key must be PEM files, and the key unencrypted (${toErrorMessage(error)})`;
    throw createConfigError(message);
  }
  return { verify: !entry.insecure && entry.verify !== false, ca, cert, key };
}
