import { z } from "zod";
import { sleep } from "../../../shared/clock.ts";
import { createLineSchema, localizedMessage } from "../../../shared/contracts/common.ts";
import { statusView } from "../../../shared/contracts/fleet.ts";
import { REASON_MESSAGES } from "../../registry/views.ts";
import { dismissNotice, getSystemStatus, liftHold } from "../../scheduler/status.ts";
import { allowRole, createOk, emptyInput, okSchema, router, runAsActor } from "../trpc.ts";

const LIVE_INTERVAL_MS = 1000;

export const status = router({
  get: allowRole("viewer", "GET /admin/status", "Show holds, notices and the size of the queue and the fleet")
    .input(emptyInput)
    .output(statusView)
    .query(async ({ ctx }) => ({
      ...(await ctx.writer.run(getSystemStatus)),
      cloud_configured: ctx.provider !== null,
    })),

  liftHold: allowRole("operator", "DELETE /admin/hold", "Lift the hold")
    .input(emptyInput)
    .output(okSchema)
    .mutation(({ ctx }) => ctx.writer.run((tx) => liftHold(tx, ctx.actor)).then(createOk)),

  dismissNotice: allowRole("operator", "POST /admin/notices/dismiss", "Dismiss a notice")
    .input(z.strictObject({ id: createLineSchema(200) }))
    .output(okSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, dismissNotice, input.id).then(createOk)),

  reasons: allowRole("viewer", "GET /admin/reasons", "List the message of every reason code")
    .input(emptyInput)
    .output(z.record(z.string(), localizedMessage))
    .query(() => REASON_MESSAGES),

  /** Emits the state revision immediately, then on change at most once per LIVE_INTERVAL_MS. */
  live: allowRole("viewer").subscription(async function* ({ ctx: { writer, clock, stopping }, signal }) {
    let lastRevision = -1;
    while (!signal?.aborted && !stopping.aborted) {
      const system = await writer.waitUntil(
        ({ system }) => system.current.revision !== lastRevision && system.current,
        60_000,
        signal,
      );
      if (!system) continue;
      lastRevision = system.revision;
      yield { revision: lastRevision };
      await sleep(clock, LIVE_INTERVAL_MS, signal);
    }
  }),
});
