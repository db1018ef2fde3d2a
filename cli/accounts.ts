/** Manages users and API tokens, through the API or directly in the database. */

import { type Command, Option } from "commander";
import type { Client } from "../client/index.ts";
import { createIntegerParser } from "../shared/command-line.ts";
import { newToken, userInput } from "../shared/contracts/access.ts";
import { type UserRole, userRole } from "../shared/contracts/states.ts";
import { AppError } from "../shared/errors.ts";
import type { Accounts } from "./accounts-direct.ts";
import { connect, fetchAllPages } from "./api.ts";
import { createApiCommand, createGroup, type Flags, validateInput } from "./command.ts";
import { formatTimestamp } from "./format.ts";
import { createTable, print, printOutcome, printToken } from "./output.ts";
import { confirm, createYesOption, readPassword, type YesFlag } from "./prompt.ts";
import type { ConfigFlags } from "./server-config.ts";

type AccountFlags = Flags & ConfigFlags & YesFlag & { role: UserRole };
type AccountAction = (accounts: Accounts) => Promise<void>;

const createApiAccounts = (api: Client): Accounts => ({
  listUsers: () => fetchAllPages((paging) => api.users.list.query(paging)),
  putUser: (user) => api.users.put.mutate(user),
  removeUser: (name) => api.users.remove.mutate({ name }),
  listTokens: () => fetchAllPages((paging) => api.tokens.list.query(paging)),
  createToken: (token) => api.tokens.create.mutate(token),
  revokeToken: (id) => api.tokens.revoke.mutate({ id }),
});

/** Flags take precedence over the environment, in which a server takes precedence over a database. */
async function withAccounts(flags: AccountFlags, action: AccountAction, { mayCreate = false } = {}) {
  const isDirect = flags.dataDir || flags.config || !(flags.server || process.env.IPVET_SERVER);
  const accounts = isDirect
    ? await (await import("./accounts-direct.ts")).openAccounts(flags, mayCreate)
    : createApiAccounts(connect(flags));
  await action(accounts).finally(accounts.close);
}

const createDirectOption = (flags: string, location: string) =>
  new Option(flags, `work on the database ${location}`)
    .conflicts("server")
    .helpGroup("With no server (or set IPVET_DATABASE_URL):");

const createAccountCommand = (usage: string, description: string, examples: string[]): Command =>
  createApiCommand(usage, description, examples)
    .addOption(createDirectOption("--data-dir <directory>", "in this directory; a server may be running"))
    .addOption(createDirectOption("--config <file>", "of this configuration file"));

const createRoleOption = () =>
  new Option("--role <role>", "the access role").choices(userRole.options).makeOptionMandatory();

async function findUser(accounts: Accounts, name: string) {
  const match = (await accounts.listUsers()).find((user) => user.name === name);
  if (!match) throw new AppError("not_found", `There is no user ${name}.`);
  return match;
}

const listUsers = createAccountCommand("list", "List users.", ["user list"]).action((flags: AccountFlags) =>
  withAccounts(flags, async (accounts) => {
    const users = await accounts.listUsers();
    const rows = createTable("USER ROLE CREATED", users, (row) => [
      row.name,
      row.role,
      formatTimestamp(row.created_at),
    ]);
    print(flags, users, rows || "There is no user.");
  }),
);

const addUser = createAccountCommand(
  "add <name>",
  "Add a user. The password is read from a prompt or standard input.",
  ["user add alice --role admin --data-dir ipvet-data", "user add bob --role viewer < password.txt"],
)
  .addOption(createRoleOption())
  .action((name: string, flags: AccountFlags) => {
    const { role } = validateInput(userInput, { name, role: flags.role });
    const action: AccountAction = async (accounts) => {
      if ((await accounts.listUsers()).some((entry) => entry.name === name))
        throw new AppError("conflict", `There is a user ${name} already. See \`ipvet user password\`.`);
      await accounts.putUser(validateInput(userInput, { name, role, password: await readPassword() }));
      printOutcome(flags, { name, role }, `${name} can log in, with the role ${role}.`);
    };
    return withAccounts(flags, action, { mayCreate: true });
  });

const setPassword = createAccountCommand(
  "password <name>",
  "Set a user's password, and log them out. It is read from a prompt or standard input.",
  ["user password alice --data-dir ipvet-data"],
).action((name: string, flags: AccountFlags) =>
  withAccounts(flags, async (accounts) => {
    const { role } = await findUser(accounts, name);
    await accounts.putUser(validateInput(userInput, { name, role, password: await readPassword() }));
    printOutcome(flags, { name, role }, `${name} has a new password.`);
  }),
);

const setRole = createAccountCommand("set <name>", "Change a user's role.", ["user set bob --role operator"])
  .addOption(createRoleOption())
  .action((name: string, flags: AccountFlags) =>
    withAccounts(flags, async (accounts) => {
      await findUser(accounts, name);
      await accounts.putUser({ name, role: flags.role });
      printOutcome(flags, { name, role: flags.role }, `${name} has the role ${flags.role}.`);
    }),
  );

const removeUser = createAccountCommand("remove <name>", "Remove a user.", ["user remove bob --yes"])
  .addOption(createYesOption())
  .action((name: string, flags: AccountFlags) =>
    withAccounts(flags, async (accounts) => {
      await findUser(accounts, name);
      await confirm(flags, `This removes the user ${name}.`);
      await accounts.removeUser(name);
      printOutcome(flags, { ok: true }, `${name} is removed.`);
    }),
  );

export const user = createGroup(
  "user",
  "Manage who can log in to the console.",
  ["user add alice --role admin --data-dir ipvet-data", "user password alice"],
  [listUsers, addUser, setPassword, setRole, removeUser],
);

const listTokens = createAccountCommand("list", "List API tokens.", ["token list"]).action(
  (flags: AccountFlags) =>
    withAccounts(flags, async (accounts) => {
      const tokens = await accounts.listTokens();
      const rows = createTable("TOKEN ID ROLE CREATED EXPIRES", tokens, (entry) => [
        entry.name,
        entry.id,
        entry.role,
        formatTimestamp(entry.created_at),
        formatTimestamp(entry.expires_at),
      ]);
      print(flags, tokens, rows || "There is no API token.");
    }),
);

const createToken = createAccountCommand("create <name>", "Create an API token, and print it once.", [
  "token create nightly --role operator --expires-in-days 90",
])
  .addOption(createRoleOption())
  .option("--expires-in-days <days>", "(default: never)", createIntegerParser(1, 3650))
  .action((name: string, flags: AccountFlags & { expiresInDays?: number }) => {
    const { role, expiresInDays: expires_in_days } = flags;
    const input = validateInput(newToken, { name, role, expires_in_days });
    const advice = "Commands take it from IPVET_TOKEN or --token-file.";
    const action: AccountAction = async (accounts) =>
      printToken(flags, await accounts.createToken(input), advice);
    return withAccounts(flags, action, { mayCreate: true });
  });

const revokeToken = createAccountCommand("revoke <name|id>", "Revoke an API token.", [
  "token revoke nightly --yes",
])
  .addOption(createYesOption())
  .action((nameOrId: string, flags: AccountFlags) =>
    withAccounts(flags, async (accounts) => {
      const tokens = await accounts.listTokens();
      const match = tokens.find(({ id, name }) => nameOrId === id || nameOrId === name);
      if (!match)
        throw new AppError("not_found", "There is no such token. `ipvet token list` has their names.");
      await confirm(flags, `Clients that use the token ${match.name} stop working.`);
      await accounts.revokeToken(match.id);
      printOutcome(flags, { ok: true }, `The token ${match.name} is revoked.`);
    }),
  );

export const token = createGroup(
  "token",
  "Manage API tokens, for commands and scripts.",
  ["token create noc --role admin --data-dir ipvet-data", "token revoke noc"],
  [listTokens, createToken, revokeToken],
);
