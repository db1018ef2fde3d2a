import { expect, test } from "vitest";
import { diffSchema } from "./drift.ts";
import { readSchema } from "./schema.ts";

test.each(["sqlite", "postgresql"])("the %s migrations build exactly the schema", async (dialect) => {
  expect(await diffSchema(dialect)).toBe("");
});

test("a column that no migration adds is detected", async () => {
  const changed = readSchema("sqlite").replace("model User {", "model User {\n  email String?");
  expect(await diffSchema("sqlite", changed)).toContain('"email"');
});

test("a new index whose name states a condition is made partial", async () => {
  const index = '@@index([password_hash], map: "users_password_if_set")';
  const changed = readSchema("sqlite").replace('@@map("users")', `${index}\n  @@map("users")`);
  expect(await diffSchema("sqlite", changed)).toContain(
    '("password_hash") WHERE "password_hash" IS NOT NULL;',
  );
});
