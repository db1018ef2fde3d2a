import { z } from "zod";
import * as contract from "../../../shared/contracts/addresses.ts";
import { blockView, summaryView } from "../../../shared/contracts/analytics.ts";
import { address, createPageSchema, id, paging, reasonCode } from "../../../shared/contracts/common.ts";
import { enqueueCounts } from "../../../shared/contracts/runs.ts";
import { listEvents } from "../../events/list.ts";
import { findCaveats } from "../../exports/caveats.ts";
import { selectSafeAddresses } from "../../exports/safe.ts";
import { listBlocks, summarizeResults } from "../../registry/analytics.ts";
import { countSelection } from "../../registry/count.ts";
import { selectIds } from "../../registry/select.ts";
import { loadRegistryDetail, loadRegistryItems } from "../../registry/views.ts";
import { moveToFront, removeAddress, removeSelection } from "../../runs/edit-queue.ts";
import { loadQueueItem, loadQueueItems } from "../../runs/queue-views.ts";
import { recheckAddress, recheckSelection } from "../../runs/recheck.ts";
import { allowRole, createOk, okSchema, router, runAsActor } from "../trpc.ts";

const addressInput = z.strictObject({ ip: address });
const runFilter = z.strictObject({ run_id: id.optional() });
const countLimit = id.optional().describe("A row-by-row count stops at this number.");

export const ips = router({
  list: allowRole("viewer", "GET /admin/ips", "List the queue in numeric order")
    .input(contract.queueFilter.extend(paging))
    .output(createPageSchema(contract.queueItem))
    .query(async ({ ctx, input }) => {
      const page = await selectIds(ctx.db, { ...input, source: "queue" }, input);
      return { ...page, items: await loadQueueItems(ctx, page.items) };
    }),

  get: allowRole("viewer", "GET /admin/ips/{ip}", "Show an address in the queue")
    .input(addressInput)
    .output(contract.queueItem)
    .query(({ ctx, input }) => loadQueueItem(ctx, input.ip)),

  recheck: allowRole("operator", "POST /admin/ips/{ip}/recheck", "Test an address again")
    .input(addressInput)
    .output(enqueueCounts)
    .mutation(({ ctx, input }) => recheckAddress(ctx, ctx.actor, input.ip)),

  moveToFront: allowRole("operator", "POST /admin/ips/{ip}/front", "Move a queued address to the front")
    .input(addressInput)
    .output(okSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, moveToFront, input.ip).then(createOk)),

  remove: allowRole("operator", "DELETE /admin/ips/{ip}", "Delete an address from the queue")
    .input(addressInput)
    .output(contract.removalCounts)
    .mutation(({ ctx, input }) => removeAddress(ctx, ctx.actor, input.ip)),

  clear: allowRole("operator", "DELETE /admin/ips", "Delete from the queue all addresses that match")
    .input(contract.selection.extend({ source: contract.addressSource.default("queue") }))
    .output(contract.removalCounts)
    .mutation(({ ctx, input }) => removeSelection(ctx, ctx.actor, input)),
});

export const registry = router({
  list: allowRole(
    "viewer",
    "GET /admin/registry",
    "List the registry, or one run's results, in numeric order",
  )
    .input(contract.registryFilter.extend(paging))
    .output(createPageSchema(contract.registryItem))
    .query(async ({ ctx, input }) => {
      const page = await selectIds(ctx.db, { ...input, source: "registry" }, input);
      return { ...page, items: await loadRegistryItems(ctx.db, page.items, input.run_id) };
    }),

  get: allowRole("viewer", "GET /admin/registry/{ip}", "Show an address's history")
    .input(addressInput.extend(runFilter.shape))
    .output(contract.registryDetail)
    .query(({ ctx, input }) => loadRegistryDetail(ctx.db, input.ip, input.run_id)),

  count: allowRole("viewer", "GET /admin/count", "Count the addresses that match")
    .input(contract.selection.extend({ stop_at: countLimit }))
    .output(z.object({ count: z.int() }))
    .query(async ({ ctx, input }) => ({ count: await countSelection(ctx.db, input, input.stop_at) })),

  caveats: allowRole(
    "viewer",
    "GET /admin/caveats",
    "List the caveats of an export of the addresses that match",
  )
    .input(contract.selection.extend({ limit: paging.limit, safe: contract.safeExportFlag }))
    .output(z.object({ caveats: z.array(contract.caveat) }))
    .query(async ({ ctx, input: { limit, safe, ...selection } }) => ({
      caveats: safe
        ? (await selectSafeAddresses(ctx, selection, limit)).caveats
        : await findCaveats(ctx, selection, limit),
    })),

  recheck: allowRole("operator", "POST /admin/recheck", "Test again all addresses that match")
    .input(
      contract.selection
        .extend({ all: z.boolean().optional().describe("Needed when there is no filter.") })
        .refine(
          ({ source: _, ...filter }) => Object.values(filter).some(Boolean),
          "give a filter such as result, or all: true for every address",
        ),
    )
    .output(enqueueCounts)
    .mutation(({ ctx, input: { all: _, ...selection } }) => recheckSelection(ctx, ctx.actor, selection)),
});

export const analytics = router({
  blocks: allowRole("viewer", "GET /admin/analytics/blocks", "Count results in each /24")
    .input(runFilter)
    .output(z.object({ blocks: z.array(blockView) }))
    .query(async ({ ctx, input }) => ({ blocks: await listBlocks(ctx.db, input.run_id) })),

  summary: allowRole("viewer", "GET /admin/analytics", "Count results by reason, hour, site and validator")
    .input(runFilter)
    .output(summaryView)
    .query(({ ctx, input }) => summarizeResults(ctx.db, input.run_id)),
});

export const events = router({
  list: allowRole("viewer", "GET /admin/events", "List events, oldest first by default")
    .input(
      z.strictObject({
        address: address.optional(),
        type: reasonCode.optional(),
        audit: z.boolean().default(false).describe("Only changes made by users and API tokens."),
        order: z.enum(["asc", "desc"]).default("asc"),
        ...paging,
      }),
    )
    .output(createPageSchema(contract.eventView))
    .query(({ ctx, input }) => listEvents(ctx.db, input)),
});
