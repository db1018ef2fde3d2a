/** A database stores the checksum of each applied migration, and is rejected if the file differs by one byte. */
import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

/** SHA-256 by file name. Append a migration's entry when it is released. Never change or remove an entry. */
const RELEASED_CHECKSUMS = {
  sqlite: {
    "0001_tables.sql": "81040dee5715c05a083a9d5f7796c7bf398c7719412b5802d9ab1364a17edcae",
    "0002_first_rows.sql": "99e246ce43162dffe52c5797e94f08e72dcb4799c3f9ed67d32e9b6dc0ead721",
  },
  postgresql: {
    "0001_tables.sql": "0fe33baeff0ce5cd258591252f0c95354df29f304072473a772a0efe6bad77fe",
    "0002_first_rows.sql": "99e246ce43162dffe52c5797e94f08e72dcb4799c3f9ed67d32e9b6dc0ead721",
  },
};

test.each(Object.entries(RELEASED_CHECKSUMS))(
  "the released %s migrations are unchanged and sort before every new one",
  (dialect, checksums) => {
    const directory = join(import.meta.dirname, "../../prisma", dialect);
    const expected = Object.entries(checksums);
    const actual = readdirSync(directory)
      .filter((fileName) => fileName.endsWith(".sql"))
      .sort()
      .slice(0, expected.length)
      .map((fileName) => [fileName, hash("sha256", readFileSync(join(directory, fileName)))]);
    expect(actual, "Revert the change and add a migration: npm run migration -- NAME").toEqual(expected);
  },
);
