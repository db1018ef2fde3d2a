import { z } from "zod";
import { createPageSchema, id, paging } from "../../../shared/contracts/common.ts";
import * as contract from "../../../shared/contracts/healing.ts";
import { renderPolicyWorksheet } from "../../../shared/healing-policy.ts";
import { type Paging, toPage } from "../../db/paging.ts";
import { acknowledgeEscalation, clearFault, closeDefect, raiseFault } from "../../healing/escalations.ts";
import { addPolicy, approvePolicy, setOffButton } from "../../healing/policies.ts";
import * as views from "../../healing/views.ts";
import { castRows } from "../../state/rows.ts";
import { allowRole, createOk, emptyInput, okSchema, router, runAsActor } from "../trpc.ts";

const versionInput = z.strictObject({ version: id });
const listInput = z.strictObject({ ...paging, open: z.boolean().default(false) });

const buildQuery = ({ limit, cursor }: Paging, where: object | false = false) => ({
  where: { ...where, id: cursor ? { lt: Number(cursor) } : undefined },
  orderBy: { id: "desc" } as const,
  take: limit + 1,
});

const toViewPage = <Row, View extends { id: number }>(
  rows: object[],
  toView: (row: Row) => View,
  { limit }: Paging,
) => toPage(castRows<Row>(rows).map(toView), limit, (item) => item.id);

const policies = router({
  list: allowRole(
    "viewer",
    "GET /admin/healing/policies",
    "List the versions of the healing policy, newest first",
  )
    .input(z.strictObject(paging))
    .output(createPageSchema(contract.policyView))
    .query(({ ctx, input: { limit, cursor } }) =>
      ctx.writer.run(async (tx) => {
        const maxVersion = Math.min(
          tx.healing.current.last_ids.policy,
          cursor ? Number(cursor) - 1 : Infinity,
        );
        const policyViews: contract.PolicyView[] = [];
        for (let version = maxVersion; version > 0 && policyViews.length <= limit; version--)
          policyViews.push(await views.toPolicyView(tx, ctx.healing, version));
        return toPage(policyViews, limit, ({ version }) => version);
      }),
    ),

  get: allowRole("viewer", "GET /admin/healing/policies/{version}", "Show a version, with what it changes")
    .input(versionInput)
    .output(contract.policyView)
    .query(({ ctx, input }) => ctx.writer.run((tx) => views.toPolicyView(tx, ctx.healing, input.version))),

  worksheet: allowRole(
    "viewer",
    "GET /admin/healing/policies/{version}/worksheet",
    "Render a version as Markdown",
  )
    .input(versionInput.extend({ language: z.enum(["en", "ru"]).default("en") }))
    .output(z.object({ markdown: z.string() }))
    .query(async ({ ctx, input }) => {
      const view = await ctx.writer.run((tx) => views.toPolicyView(tx, ctx.healing, input.version));
      return { markdown: renderPolicyWorksheet(view, input.language) };
    }),

  add: allowRole(
    "admin",
    "POST /admin/healing/policies",
    "Add a version, which has no effect until it is approved",
  )
    .input(contract.policySchema)
    .output(contract.policyView)
    .mutation(({ ctx, input }) =>
      ctx.writer.run(async (tx) =>
        views.toPolicyView(tx, ctx.healing, await addPolicy(tx, ctx.actor, input)),
      ),
    ),

  approve: allowRole(
    "admin",
    "POST /admin/healing/policies/{version}/approve",
    "Approve and activate a version",
  )
    .input(versionInput)
    .output(contract.policyView)
    .mutation(({ ctx, input }) =>
      ctx.writer.run(async (tx) => {
        await approvePolicy(tx, ctx.actor, input.version);
        return views.toPolicyView(tx, ctx.healing, input.version);
      }),
    ),
});

const decisions = router({
  list: allowRole("viewer", "GET /admin/healing/decisions", "List the controller's decisions, newest first")
    .input(z.strictObject(paging))
    .output(createPageSchema(contract.decisionView))
    .query(async ({ ctx, input }) =>
      toViewPage(await ctx.db.healingDecision.findMany(buildQuery(input)), views.toDecisionView, input),
    ),
});

const escalations = router({
  list: allowRole("viewer", "GET /admin/healing/escalations", "List escalations, newest first")
    .input(listInput)
    .output(createPageSchema(contract.escalationView))
    .query(async ({ ctx, input }) => {
      const query = buildQuery(input, input.open && { acknowledged_at: null });
      return toViewPage(await ctx.db.escalation.findMany(query), views.toEscalationView, input);
    }),

  acknowledge: allowRole(
    "operator",
    "POST /admin/healing/escalations/{id}/acknowledge",
    "Acknowledge an escalation",
  )
    .input(contract.closeRecordInput)
    .output(contract.escalationView)
    .mutation(({ ctx, input }) =>
      ctx.writer.run((tx) => views.toEscalationView(acknowledgeEscalation(tx, ctx.actor, input))),
    ),
});

const defects = router({
  list: allowRole(
    "viewer",
    "GET /admin/healing/defects",
    "List the defects of recovered validators, newest first",
  )
    .input(listInput)
    .output(createPageSchema(contract.defectView))
    .query(async ({ ctx, input }) => {
      const rows = await ctx.db.defect.findMany(buildQuery(input, input.open && { closed_at: null }));
      return toViewPage(rows, views.toDefectView, input);
    }),

  close: allowRole("operator", "POST /admin/healing/defects/{id}/close", "Close a defect")
    .input(contract.closeRecordInput)
    .output(contract.defectView)
    .mutation(({ ctx, input }) =>
      ctx.writer.run((tx) => views.toDefectView(closeDefect(tx, ctx.actor, input))),
    ),
});

const faults = router({
  list: allowRole("viewer", "GET /admin/healing/faults", "List integrity faults, newest first")
    .input(listInput)
    .output(createPageSchema(contract.faultView))
    .query(async ({ ctx, input }) => {
      const query = buildQuery(input, input.open && { cleared_at: null });
      return toViewPage(await ctx.db.integrityFault.findMany(query), views.toFaultView, input);
    }),

  raise: allowRole(
    "operator",
    "POST /admin/healing/faults",
    "Report an integrity fault or a suspected intrusion",
  )
    .input(contract.newFault)
    .output(contract.faultView)
    .mutation(({ ctx, input }) =>
      ctx.writer.run((tx) => views.toFaultView(raiseFault(tx, ctx.actor, input.kind, input.detail))),
    ),

  clear: allowRole("operator", "POST /admin/healing/faults/{id}/clear", "Clear an integrity fault")
    .input(contract.closeRecordInput)
    .output(contract.faultView)
    .mutation(({ ctx, input }) =>
      ctx.writer.run((tx) => views.toFaultView(clearFault(tx, ctx.actor, input))),
    ),
});

export const healing = router({
  status: allowRole(
    "viewer",
    "GET /admin/healing",
    "Show the active policy, its budget, preconditions and statistics",
  )
    .input(emptyInput)
    .output(contract.healingStatus)
    .query(({ ctx }) => ctx.writer.run((tx) => views.toHealingStatusView(tx, ctx.healing))),

  switchOff: allowRole("operator", "POST /admin/healing/off", "Stop self-healing on every server")
    .input(emptyInput)
    .output(okSchema)
    .mutation(({ ctx }) => runAsActor(ctx, setOffButton, true).then(createOk)),

  switchOn: allowRole("admin", "POST /admin/healing/on", "Re-enable self-healing")
    .input(emptyInput)
    .output(okSchema)
    .mutation(({ ctx }) => runAsActor(ctx, setOffButton, false).then(createOk)),

  policies,
  decisions,
  escalations,
  defects,
  faults,
});
