import { z } from "zod";
import { describeKinds } from "../../../shared/checks/index.ts";
import { checkResult } from "../../../shared/contracts/check-result.ts";
import {
  address,
  createPageSchema,
  localizedMessage,
  name,
  paging,
} from "../../../shared/contracts/common.ts";
import { settingsSchema } from "../../../shared/contracts/settings.ts";
import { checkSchema, maskProfile, profileSchema } from "../../../shared/profile.ts";
import { paginateArray } from "../../db/paging.ts";
import { runCheckOnce } from "../../profiles/run-check-once.ts";
import { listProfiles, putProfile, removeProfile, requireProfile } from "../../profiles/service.ts";
import { maskEchoKeys, updateSettings } from "../../settings/service.ts";
import { allowRole, createOk, emptyInput, okSchema, router, runAsActor } from "../trpc.ts";

const nameInput = z.strictObject({ name });
const checkKindView = z.object({
  name: z.string(),
  runs_on: z.enum(["validator", "site", "server"]),
  summary: localizedMessage,
  options: z.record(z.string(), z.unknown()),
});

export const settings = router({
  get: allowRole("viewer", "GET /admin/config/orchestrator", "Show the settings")
    .input(emptyInput)
    .output(settingsSchema)
    .query(async ({ ctx }) => {
      const current = await ctx.writer.run((tx) => tx.settings.current);
      return ctx.principal.role === "admin" ? current : maskEchoKeys(current);
    }),

  update: allowRole("admin", "PUT /admin/config/orchestrator", "Change any of the settings")
    .input(settingsSchema.partial())
    .output(settingsSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, updateSettings, input)),
});

export const profiles = router({
  list: allowRole("viewer", "GET /admin/profiles", "List profiles")
    .input(z.strictObject(paging))
    .output(createPageSchema(profileSchema.extend({ built_in: z.boolean() })))
    .query(async ({ ctx, input }) => paginateArray(await ctx.writer.run(listProfiles), input)),

  get: allowRole("viewer", "GET /admin/profiles/{name}", "Show a profile")
    .input(nameInput)
    .output(profileSchema)
    .query(({ ctx, input }) =>
      ctx.writer.run((tx) => maskProfile(requireProfile(tx, input.name, "not_found"))),
    ),

  // Admin only: a profile makes validators connect to hosts and the server read files.
  put: allowRole("admin", "PUT /admin/profiles/{name}", "Store a profile")
    .input(profileSchema)
    .output(profileSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, putProfile, input)),

  remove: allowRole("admin", "DELETE /admin/profiles/{name}", "Remove a profile")
    .input(nameInput)
    .output(okSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, removeProfile, input.name).then(createOk)),

  kinds: allowRole(
    "viewer",
    "GET /admin/checks",
    "List the kinds of check, with the JSON Schema of their options",
  )
    .input(emptyInput)
    .output(z.object({ kinds: z.array(checkKindView) }))
    .query(() => ({ kinds: describeKinds().map((kind) => ({ ...kind, options: { ...kind.options } })) })),

  tryCheck: allowRole("admin", "POST /admin/checks/try", "Run one check from the server")
    .input(z.strictObject({ check: checkSchema, address: address.optional(), profile: name.optional() }))
    .output(checkResult)
    .mutation(({ ctx, input, signal }) => runCheckOnce(ctx, input, signal)),
});
