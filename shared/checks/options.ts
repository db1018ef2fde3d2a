/** Option schemas shared by several check kinds. */
import { z } from "zod";
import { isAddress, isLinkLocal } from "../address.ts";
import { createLineSchema } from "../contracts/common.ts";

/** The last label must start with a letter, so that a mistyped address is not accepted as a name. */
export const isHostName = (text: string): boolean =>
  text.length <= 253 && /^([\w-]{1,63}\.)*[a-z][a-z0-9-]{0,62}\.?$/i.test(text);

export const NOT_LINK_LOCAL = "must not be a link-local address";

export const host = z
  .string({ error: "must be a host name or an IPv4 address" })
  .refine(
    (text) => isAddress(text) || isHostName(text),
    "must be a host name or an IPv4 address, with no scheme or port",
  )
  .refine((text) => !(isAddress(text) && isLinkLocal(text)), NOT_LINK_LOCAL)
  .describe("The target's name or IPv4 address.");

const PORT_RANGE_ERROR = "must be a port from 1 to 65535";
export const port = z.int({ error: PORT_RANGE_ERROR }).min(1, PORT_RANGE_ERROR).max(65_535, PORT_RANGE_ERROR);

const RESOLVER_FORMAT_ERROR = "must be an IPv4 address with an optional port, such as 192.0.2.53:53";
export const resolver = z
  .string({ error: RESOLVER_FORMAT_ERROR })
  .refine((text) => {
    const [, address = "", portText = "53"] = /^([\d.]+)(?::(\d+))?$/.exec(text) ?? [];
    return isAddress(address) && port.safeParse(Number(portText)).success;
  }, RESOLVER_FORMAT_ERROR)
  .refine((text) => !isLinkLocal(text), NOT_LINK_LOCAL);

export const serverResolverOptions = {
  resolver: resolver
    .optional()
    .describe("The resolver, as `address[:port]`. Defaults to the server's resolver."),
  rate_per_second: z
    .int()
    .min(1)
    .max(100_000)
    .default(50)
    .describe("Addresses looked up per second. Checks that use the same resolver share the limit."),
};

export const file = createLineSchema(1000).min(1, "must be the path of a file on the server");

export const replies = z
  .int()
  .min(1)
  .max(20)
  .default(1)
  .describe("Required number of replies. Five requests are sent per second.");
