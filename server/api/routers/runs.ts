import { z } from "zod";
import { type AddressList, formatRanges, readList } from "../../../shared/address-lists/read.ts";
import { createLineSchema, createPageSchema, id, paging } from "../../../shared/contracts/common.ts";
import * as contract from "../../../shared/contracts/runs.ts";
import { maskProfile, profileSchema } from "../../../shared/profile.ts";
import { compareRuns, listChanges } from "../../runs/compare.ts";
import { listFreeAddresses } from "../../runs/free-addresses.ts";
import { cancelRun, pauseRun, resumeRun } from "../../runs/run-control.ts";
import { submitRun } from "../../runs/submit.ts";
import { findRun, getRunView, listRuns } from "../../runs/views.ts";
import { FILE_CONTENT_TYPE } from "../bodies.ts";
import { allowRole, emptyInput, router, runAsActor } from "../trpc.ts";

const idInput = z.strictObject({ id });
const runPairInput = z.strictObject({ before: id, after: id });

const createRunCommand = (verb: string, summary: string, command: typeof pauseRun) =>
  allowRole("operator", `POST /admin/runs/{id}/${verb}`, summary)
    .input(idInput)
    .output(contract.runView)
    .mutation(async ({ ctx, input }) => {
      await runAsActor(ctx, command, input.id);
      return getRunView(ctx, input.id);
    });

export const runs = router({
  create: allowRole("operator", "POST /admin/runs", "Submit addresses", { large: true })
    .input(contract.newRun)
    .output(contract.enqueueCounts.extend({ id }))
    .mutation(({ ctx, input }) => submitRun(ctx, ctx.actor, input)),

  list: allowRole("viewer", "GET /admin/runs", "List runs, newest first")
    .input(z.strictObject(paging))
    .output(createPageSchema(contract.runView))
    .query(({ ctx, input }) => listRuns(ctx, input)),

  get: allowRole("viewer", "GET /admin/runs/{id}", "Show a run's progress")
    .input(idInput)
    .output(contract.runView)
    .query(({ ctx, input }) => getRunView(ctx, input.id)),

  profile: allowRole("viewer", "GET /admin/runs/{id}/profile", "Show a run's copy of its profile")
    .input(idInput)
    .output(profileSchema)
    .query(async ({ ctx, input }) => maskProfile((await findRun(ctx, input.id)).profile)),

  pause: createRunCommand("pause", "Start no more attempts in a run", pauseRun),
  resume: createRunCommand("resume", "Resume a paused run", resumeRun),
  cancel: createRunCommand("cancel", "Cancel a run and skip its remaining addresses", cancelRun),

  compare: allowRole(
    "viewer",
    "GET /admin/runs/{before}/compare/{after}",
    "Count what changed between two runs",
  )
    .input(runPairInput)
    .output(contract.comparison)
    .query(({ ctx, input }) => compareRuns(ctx, input)),

  changes: allowRole(
    "viewer",
    "GET /admin/runs/{before}/compare/{after}/{change}",
    "List what changed between two runs",
  )
    .input(runPairInput.extend({ change: contract.resultChange, ...paging }))
    .output(createPageSchema(contract.comparedAddress))
    .query(({ ctx, input }) => listChanges(ctx, input)),
});

const toListPreview = async (list: AddressList) => ({
  ...list,
  excluded: list.excluded.length,
  ranges: await formatRanges(list),
});

/** Not representable in JSON: the file is the request body, and the other fields are in the query. */
const file = z
  .unknown()
  .refine(
    (value) => value instanceof Uint8Array,
    `must be the body itself, sent as ${FILE_CONTENT_TYPE}`,
  ) as z.ZodType<Uint8Array, Uint8Array>;

export const lists = router({
  preview: allowRole("operator", "POST /admin/lists/preview", "Read an address list without submitting it", {
    large: true,
  })
    .input(
      z
        .strictObject({ text: z.string(), file, column: createLineSchema(200) })
        .partial()
        .refine(
          ({ text, file }) => (text === undefined) !== (file === undefined),
          `give text, or send a file as ${FILE_CONTENT_TYPE}`,
        ),
    )
    .output(contract.listPreview)
    .mutation(async ({ input: { text, file, column } }) =>
      toListPreview(await readList(text ?? file ?? "", { column })),
    ),

  fromCloud: allowRole("operator", "GET /admin/lists/cloud", "List the project's unattached floating IPs")
    .input(emptyInput)
    .output(contract.listPreview)
    .query(async ({ ctx, signal }) => toListPreview(await listFreeAddresses(ctx, signal))),
});
