/** Two write optimizations that Prisma's schema engine cannot express. */

/** The engine crashes on a partial index in SQLite, so it is given full indexes, whose names encode the predicate. */
const PARTIAL_INDEX = /^(CREATE INDEX "\w+_if_(set|true)" ON "\w+"\(("\w+").*\))(?: WHERE .*)?;$/gm;
/** The engine adds AUTOINCREMENT to every integer key in SQLite, but only `events` has auto-generated ids. */
const REDUNDANT_AUTOINCREMENT = /(CREATE TABLE "(?!(?:new_)?events")\w+" \(\n.*) AUTOINCREMENT/g;

export const tuneMigration = (sql: string): string =>
  sql
    .replace(REDUNDANT_AUTOINCREMENT, "$1")
    .replace(
      PARTIAL_INDEX,
      (_, index, kind, column) => `${index} WHERE ${column} ${kind === "set" ? "IS NOT NULL" : "= true"};`,
    );

export const removeIndexPredicates = (sql: string): string => sql.replace(PARTIAL_INDEX, "$1;");
