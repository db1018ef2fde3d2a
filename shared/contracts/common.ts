import { z } from "zod";
import { isAddress } from "../address.ts";

export const address = z.string().refine(isAddress, "must be an IPv4 address such as 203.0.113.5");

/** The name of a validator, site, profile, check or user. */
export const name = z
  .string()
  .regex(
    /^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$/,
    "must be 1 to 64 Latin letters, digits, dots, dashes, underscores or @, starting with a letter or digit",
  );

/** A single line of user input. */
export const createLineSchema = (maxLength: number) =>
  z
    .string()
    .max(maxLength)
    .regex(/^[^\p{Cc}\p{Cs}]*$/u, "must not contain control characters");

/** For stored text: PostgreSQL cannot store NUL or an unpaired surrogate. */
export const STORABLE = z.refine<string>(
  (text) => !/[\0\p{Cs}]/u.test(text),
  "must not contain NUL or an unpaired surrogate",
);

/** A database row id. */
export const id = z
  .int()
  .min(1)
  .max(2 ** 31 - 1);

/** A timestamp in ISO 8601 and UTC. */
export const time = z.string().meta({ format: "date-time" });

export const reasonCode = z.string().regex(/^[a-z0-9_]{1,64}$/, "must be a code such as connection_refused");

export const RESULTS = ["pass", "partial", "fail", "inconclusive", "skipped"] as const;
export const result = z.enum(RESULTS);
export type Result = z.infer<typeof result>;

export const paging = {
  limit: z.int().min(1).max(1000).default(100),
  cursor: z
    .string()
    .refine((text) => text === String(Number(text) | 0), "must be the next_cursor of the previous page")
    .nullish(),
};

export const createPageSchema = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), next_cursor: z.string().nullable() });

/** A message in each supported language. */
export const localizedMessage = z.object({ en: z.string(), ru: z.string() });
export type LocalizedMessage = z.infer<typeof localizedMessage>;
