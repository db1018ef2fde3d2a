/** Direct database access, to create the first admin or reset a forgotten password. */
import { existsSync } from "node:fs";
import type { z } from "zod";
import { createApiToken, listApiTokens, revokeApiToken } from "../server/access/tokens.ts";
import { listUsers, putUser, removeUser } from "../server/access/users.ts";
import { getSqlitePath } from "../server/db/location.ts";
import { openDatabase } from "../server/db/open.ts";
import { Writer } from "../server/state/writer.ts";
import { systemClock } from "../shared/clock.ts";
import type { newToken, tokenView, userInput, userView } from "../shared/contracts/access.ts";
import { AppError } from "../shared/errors.ts";
import { createLog } from "../shared/log.ts";
import { LOCAL_ACTOR } from "./command.ts";
import { printMessage } from "./output.ts";
import { type ConfigFlags, loadConfig } from "./server-config.ts";

export interface Accounts {
  listUsers(): Promise<z.infer<typeof userView>[]>;
  putUser(user: z.infer<typeof userInput>): Promise<unknown>;
  removeUser(name: string): Promise<unknown>;
  listTokens(): Promise<z.infer<typeof tokenView>[]>;
  createToken(token: z.infer<typeof newToken>): Promise<{ id: string; token: string }>;
  revokeToken(id: string): Promise<unknown>;
  close?(): Promise<void>;
}

/** Creates a database only with `mayCreate`, so that a mistyped directory does not become a new installation. */
export async function openAccounts(flags: ConfigFlags, mayCreate: boolean): Promise<Accounts> {
  const location = loadConfig(flags);
  if (!location.databaseUrl && !existsSync(getSqlitePath(location.dataDir))) {
    if (!flags.dataDir && !flags.config)
      throw new AppError(
        "invalid_input",
        "Name a server (IPVET_SERVER or --server) or its database (--data-dir, --config or IPVET_DATABASE_URL).",
      );
    if (!mayCreate) throw new AppError("not_found", `There is no ipvet database in ${location.dataDir}.`);
    printMessage(`Creating a new database in ${location.dataDir}.`);
  }
  const database = await openDatabase(location);
  const writer = new Writer(database, systemClock, Math.random, createLog("error"));
  return {
    listUsers: () => writer.run(listUsers),
    putUser: (user) => putUser({ writer }, LOCAL_ACTOR, user),
    removeUser: (name) => writer.run((tx) => removeUser(tx, LOCAL_ACTOR, name)),
    listTokens: () => writer.run(listApiTokens),
    createToken: (token) => writer.run((tx) => createApiToken(tx, LOCAL_ACTOR, token)),
    revokeToken: (id) => writer.run((tx) => revokeApiToken(tx, LOCAL_ACTOR, id)),
    async close() {
      await writer.close();
      await database.close();
    },
  };
}
