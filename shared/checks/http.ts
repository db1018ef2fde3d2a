import { X509Certificate } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { getDomain } from "tldts";
import { z } from "zod";
import { isAddress, isLinkLocal } from "../address.ts";
import { STORABLE } from "../contracts/common.ts";
import { DialError, describeNetworkError, getSystemErrorCode, readUntil, sendHttpGet } from "../dial.ts";
import { CONNECTION_REASONS, toConnectionOutcome } from "./faults.ts";
import { createKeyRequiredError, MASK, maskKeys } from "./keys.ts";
import type { Outcome } from "./kind.ts";
import { createCheckSchema, defineCheckKind, defineFailure, getUrlTraffic, sanitizeText } from "./kind.ts";
import { NOT_LINK_LOCAL } from "./options.ts";

const MAX_URL_CHARACTERS = 2000;
const MAX_REDIRECTS = 10;
/** Bytes of a body that are read and searched, unless `min_bytes` is greater. */
const BODY_LIMIT_BYTES = 1024 * 1024;
const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);

const parseHttpUrl = (text: string, base?: URL): URL | null => {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : null;
  return url?.protocol === "http:" || url?.protocol === "https:" ? url : null;
};

const maskUrl = (text: string): string =>
  text.replace(/[?#].+/s, `?${MASK}`).replace(/^(\w+:)?\/\/[^/]*@/, `$1//${MASK}@`);

/** Masks each token of 6 or more characters from the query values. URL escaping leaves these unchanged. */
function redactText(text: string, check: HttpCheck): string {
  const values = [...new URL(check.url).searchParams].map(([name, value]) =>
    /[^=]/.test(value) ? value : name,
  );
  return sanitizeText(maskKeys(text, values.join(" ").match(/[\w-]{6,}/g) ?? []));
}

function isCertificate(pem: string): boolean {
  try {
    return new X509Certificate(pem).raw.length > 0;
  } catch {
    return false;
  }
}

const bodyText = z.string().min(1).max(1000).check(STORABLE);

const schema = createCheckSchema("http", {
  url: z
    .string({ error: "must be an http or https URL" })
    .max(MAX_URL_CHARACTERS)
    .check(STORABLE)
    .superRefine((text, context) => {
      const url = parseHttpUrl(text);
      if (!url) context.addIssue("must be an http or https URL");
      else if (url.username || url.password) context.addIssue("must not contain a user name or password");
      else if (url.hostname.startsWith("[")) context.addIssue("must not be an IPv6 address");
      else if (isAddress(url.hostname) && isLinkLocal(url.hostname)) context.addIssue(NOT_LINK_LOCAL);
      else if (maskUrl(text).length > MAX_URL_CHARACTERS)
        context.addIssue(`must be at most ${MAX_URL_CHARACTERS} characters when masked`);
    })
    .describe("The page to GET. Its query may contain a key, and is masked wherever it is shown."),
  statuses: z
    .array(z.int().min(200).max(599))
    .min(1)
    .max(50)
    .optional()
    .describe("Statuses that pass. Defaults to any 2xx."),
  redirects: z
    .enum(["same_site", "any", "none"])
    .default("same_site")
    .describe(
      "Redirects to follow. `same_site` stays within the registrable domain. With `none`, the redirect's own status is evaluated.",
    ),
  min_bytes: z
    .int()
    .min(0)
    .max(64 * BODY_LIMIT_BYTES)
    .default(0)
    .describe("Minimum body size in bytes. Some filters allow the first 16 KB, so use 65536."),
  body_contains: bodyText.optional().describe("Text that the first megabyte must contain."),
  body_excludes: bodyText.optional().describe("Text that the first megabyte must not contain."),
  ca_pem: z
    .string()
    .max(16_384)
    .check(STORABLE)
    .refine(isCertificate, "must be a certificate in PEM form")
    .optional()
    .describe("PEM certificates to trust instead of the default certificate authorities."),
});
type HttpCheck = z.infer<typeof schema>;

const reasons = {
  http_status: defineFailure(
    "The web server returned an unexpected status to this address.",
    "Веб-сервер ответил этому адресу неожиданным статусом.",
  ),
  http_body_mismatch: defineFailure(
    "The web server returned an unexpected body to this address.",
    "Веб-сервер показал этому адресу не ту страницу, что ожидалась.",
  ),
  http_too_short: defineFailure(
    "The page was shorter than expected.",
    "Страница оказалась короче ожидаемого.",
  ),
  http_stalled: defineFailure(
    "The page download started and then stalled.",
    "Страница начала загружаться, но загрузка зависла.",
  ),
  http_cut_off: defineFailure(
    "The connection closed before the page was complete.",
    "Соединение оборвалось посреди страницы.",
  ),
  http_redirected_away: defineFailure(
    "The web server redirected this address to another domain, as block pages do.",
    "Веб-сервер перенаправил этот адрес на другой домен, как бывает при блокировке.",
  ),
  http_bad_redirect: defineFailure(
    "The web server's redirects never led to a page.",
    "Перенаправления веб-сервера так и не привели к странице.",
  ),
  http_malformed: defineFailure(
    "The web server's response was not valid HTTP.",
    "Веб-сервер ответил не по протоколу HTTP.",
  ),
  tls_failed: defineFailure(
    "The TLS handshake failed, or the web server's certificate did not verify.",
    "TLS-соединение не установилось или сертификат веб-сервера не прошёл проверку.",
  ),
  ...CONNECTION_REASONS,
};
type Hop = { url: string; status?: number };
type HttpOutcome = Outcome<keyof typeof reasons>;

export const http = defineCheckKind({
  runsOn: "validator",
  summary: {
    en: "A web page loads from the address, with the expected status, text and size.",
    ru: "Веб-страница загружается с адреса, с ожидаемым статусом, текстом и размером.",
  },
  schema,
  getTraffic: ({ url }) => getUrlTraffic(url),
  reasons,
  mask: (check) => ({ ...check, url: maskUrl(check.url) }),

  unmask(edited, stored, path) {
    if (!/[?#].*\*\*\*/.test(edited.url)) return edited;
    if (!stored || maskUrl(stored.url) !== edited.url)
      throw createKeyRequiredError(`${path}.url`, "host and path");
    return { ...edited, url: stored.url };
  },

  async run(check, context) {
    const chain: Hop[] = [];
    const addChain = ({ reason, evidence }: HttpOutcome) => ({ reason, evidence: { chain, ...evidence } });
    const initialUrl = new URL(check.url);

    for (let url = initialUrl; chain.length <= MAX_REDIRECTS; ) {
      const maskedUrl = maskUrl(url.href);
      const hop: Hop = { url: url === initialUrl ? sanitizeText(maskedUrl) : redactText(maskedUrl, check) };
      chain.push(hop);
      if (check.redirects === "same_site" && getSiteDomain(url) !== getSiteDomain(initialUrl))
        return addChain({ reason: "http_redirected_away" });

      const readResponse = async (response: IncomingMessage) => {
        hop.status = response.statusCode;
        const shouldFollow = check.redirects !== "none" && REDIRECT_STATUSES.has(response.statusCode ?? 0);
        const location = shouldFollow && response.headers.location;
        return location || evaluateResponse(check, response, context.signal);
      };
      const result = await sendHttpGet(url, context, readResponse, check.ca_pem).catch(toRequestOutcome);
      if (typeof result !== "string") return addChain(result);
      // Node decodes headers as Latin-1. Decode an unescaped location as UTF-8, as browsers do.
      const location = Buffer.from(result, "latin1").toString();
      const nextUrl = parseHttpUrl(location, url);
      if (!nextUrl) {
        const evidence = { location: redactText(maskUrl(location), check) };
        return addChain({ reason: "http_bad_redirect", evidence });
      }
      url = nextUrl;
    }
    return addChain({ reason: "http_bad_redirect" });
  },
});

const getSiteDomain = ({ hostname }: URL): string =>
  getDomain(hostname, { allowPrivateDomains: true }) ?? hostname;

function toRequestOutcome(error: unknown): HttpOutcome {
  const evidence = { error: sanitizeText(describeNetworkError(error)) };
  if (error instanceof DialError) return { reason: error.reason, evidence };
  return getSystemErrorCode(error).startsWith("HPE_")
    ? { reason: "http_malformed", evidence }
    : toConnectionOutcome(error);
}

async function evaluateResponse(
  check: HttpCheck,
  response: IncomingMessage,
  signal: AbortSignal,
): Promise<HttpOutcome> {
  const { statuses, min_bytes, body_contains, body_excludes } = check;
  const status = response.statusCode ?? 0;
  if (!(statuses?.includes(status) ?? (status >= 200 && status < 300)))
    return { reason: "http_status", evidence: { status } };

  const chunks: Buffer[] = [];
  const maxBytes = Math.max(min_bytes, BODY_LIMIT_BYTES);
  let bytes = 0;
  const error = await readUntil(response, (chunk) => {
    if ((body_contains || body_excludes) && bytes < BODY_LIMIT_BYTES) chunks.push(chunk);
    bytes += chunk.length;
    return bytes >= maxBytes;
  });

  const evidence = { status, bytes };
  // A body of undeclared length ends without an error when the deadline closes its socket.
  if (signal.aborted) return { reason: "http_stalled", evidence };
  if (error) return { reason: "http_cut_off", evidence };
  const body = Buffer.concat(chunks);
  if ((body_contains && !body.includes(body_contains)) || (body_excludes && body.includes(body_excludes)))
    return {
      reason: "http_body_mismatch",
      evidence: { ...evidence, body: redactText(body.toString("utf8", 0, 4000), check) },
    };
  return { reason: bytes < min_bytes ? "http_too_short" : "ok", evidence };
}
