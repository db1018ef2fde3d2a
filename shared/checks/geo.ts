import { type CountryResponse, Reader } from "maxmind";
import { z } from "zod";
import { createFileLoader, InvalidFileError } from "./file-loader.ts";
import { createCheckSchema, defineCheckKind, defineFailure, defineUnknown } from "./kind.ts";
import { file } from "./options.ts";

const MAX_MEGABYTES = 512;

/** MaxMind and DB-IP nest the country code; other vendors store it at the top level. */
const countryRecord = z.union([
  z.object({ country: z.object({ iso_code: z.string() }) }).transform((data) => data.country.iso_code),
  z.object({ country_code: z.string() }).transform((data) => data.country_code),
  z.object({ country: z.string() }).transform((data) => data.country),
]);
const countryCode = z.string().regex(/^[A-Za-z]{2}$/, "must be a two-letter country code, such as DE");

export const geo = defineCheckKind({
  runsOn: "server",
  summary: {
    en: "The configured geolocation database maps the address to an expected country.",
    ru: "Заданная база геолокации относит адрес к ожидаемой стране.",
  },
  schema: createCheckSchema("geo", {
    file: file.describe("A database in the MaxMind format (`.mmdb`) on the server."),
    countries: z
      .array(countryCode, { error: "must be a list of country codes, such as [DE, NL]" })
      .min(1)
      .max(250)
      .describe("The countries that pass, as two-letter ISO codes."),
  }),
  getTraffic: () => null,
  reasons: {
    geo_wrong_country: defineFailure(
      "The geolocation database maps the address to an unexpected country.",
      "База геолокации относит адрес к другой стране.",
    ),
    geo_not_found: defineUnknown(
      "The geolocation database has no country for the address.",
      "В базе геолокации нет страны для этого адреса.",
    ),
    geo_unreadable: defineUnknown(
      "The geolocation database could not be read.",
      "Не удалось прочитать базу геолокации.",
    ),
  },

  async run(check, { address, memo }) {
    const createLoader = () => createFileLoader(check.file, MAX_MEGABYTES, openDatabase);
    const { value, rejectionReason } = await memo.get(`geo ${check.file}`, createLoader)();
    const evidence = { file: check.file, file_refused: rejectionReason };
    if (!value) return { reason: "geo_unreadable", evidence };

    let record: unknown;
    try {
      record = value.get(address);
    } catch {
      return { reason: "geo_unreadable", evidence: { ...evidence, file_refused: "the file is damaged" } };
    }
    const country = countryCode.safeParse(countryRecord.safeParse(record).data).data?.toUpperCase();
    if (!country) return { reason: "geo_not_found", evidence };
    const isExpected = check.countries.some((code) => code.toUpperCase() === country);
    return { reason: isExpected ? "ok" : "geo_wrong_country", evidence: { ...evidence, country } };
  },
});

function openDatabase(content: Buffer): Reader<CountryResponse> {
  try {
    return new Reader(content);
  } catch {
    throw new InvalidFileError("the file is not a complete, uncompressed database in the MaxMind format");
  }
}
