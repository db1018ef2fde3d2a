import { z } from "zod";
import * as contract from "../../../shared/contracts/access.ts";
import { createPageSchema, name, paging } from "../../../shared/contracts/common.ts";
import { userRole } from "../../../shared/contracts/states.ts";
import { createApiToken, listApiTokens, revokeApiToken, revokeTokens } from "../../access/tokens.ts";
import { changePassword, listUsers, logIn, putUser, redeemLink, removeUser } from "../../access/users.ts";
import { paginateArray } from "../../db/paging.ts";
import { allowRole, createOk, emptyInput, okSchema, publicProcedure, router, runAsActor } from "../trpc.ts";

const secret = z.string().max(200);

export const auth = router({
  /** Returns null instead of an error when the caller is not logged in. */
  me: publicProcedure.output(contract.identity.nullable()).query(({ ctx: { principal, services } }) => {
    const role = userRole.safeParse(principal?.role).data;
    if (!principal || !role) return null;
    const { name, sessionId } = principal;
    return services.writer.read((state) => ({
      name,
      role,
      via: sessionId ? ("session" as const) : ("token" as const),
      needs_password: sessionId !== null && state.users.get(name)?.password_hash === null,
    }));
  }),

  logIn: publicProcedure
    .input(z.strictObject({ name: z.string().max(64), password: secret }))
    .output(okSchema)
    .mutation(async ({ ctx, input }) => {
      await ctx.limitLoginRate();
      ctx.setSession(await logIn(ctx.services, input.name, input.password));
      return createOk();
    }),

  redeemLink: publicProcedure
    .input(z.strictObject({ token: secret }))
    .output(okSchema)
    .mutation(async ({ ctx, input }) => {
      await ctx.limitLoginRate();
      ctx.setSession(await ctx.services.writer.run((tx) => redeemLink(tx, input.token)));
      return createOk();
    }),

  logOut: allowRole("viewer")
    .input(emptyInput)
    .output(okSchema)
    .mutation(async ({ ctx }) => {
      await ctx.writer.run((tx) => revokeTokens(tx, ({ id }) => id === ctx.principal.sessionId));
      ctx.setSession(null);
      return createOk();
    }),

  changePassword: allowRole("viewer")
    .input(z.strictObject({ current_password: secret.default(""), password: contract.password }))
    .output(okSchema)
    .mutation(async ({ ctx, input }) => {
      await ctx.limitLoginRate();
      return changePassword(ctx, ctx.principal, input.current_password, input.password).then(createOk);
    }),
});

export const users = router({
  list: allowRole("admin", "GET /admin/users", "List users")
    .input(z.strictObject(paging))
    .output(createPageSchema(contract.userView))
    .query(({ ctx, input }) => ctx.writer.run((tx) => paginateArray(listUsers(tx), input))),

  put: allowRole("admin", "PUT /admin/users/{name}", "Add a user, or change a role or password")
    .input(contract.userInput)
    .output(okSchema)
    .mutation(({ ctx, input }) => putUser(ctx, ctx.actor, input).then(createOk)),

  remove: allowRole("admin", "DELETE /admin/users/{name}", "Remove a user")
    .input(z.strictObject({ name }))
    .output(okSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, removeUser, input.name).then(createOk)),
});

export const tokens = router({
  list: allowRole("admin", "GET /admin/tokens", "List API tokens")
    .input(z.strictObject(paging))
    .output(createPageSchema(contract.tokenView))
    .query(({ ctx, input }) => ctx.writer.run((tx) => paginateArray(listApiTokens(tx), input))),

  create: allowRole("admin", "POST /admin/tokens", "Create an API token, which is returned only once")
    .input(contract.newToken)
    .output(z.object({ id: z.string(), token: z.string() }))
    .mutation(({ ctx, input }) => runAsActor(ctx, createApiToken, input)),

  revoke: allowRole("admin", "DELETE /admin/tokens/{id}", "Revoke an API token")
    .input(z.strictObject({ id: name }))
    .output(okSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, revokeApiToken, input.id).then(createOk)),
});
