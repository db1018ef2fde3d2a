import { z } from "zod";
import { createPageSchema, name, paging } from "../../../shared/contracts/common.ts";
import * as contract from "../../../shared/contracts/fleet.ts";
import { paginateArray } from "../../db/paging.ts";
import { replaceToken } from "../../fleet/agents.ts";
import { registerServers } from "../../fleet/discovery.ts";
import { addProber, drainProber, removeProber } from "../../fleet/sites.ts";
import { addValidator, drainValidator } from "../../fleet/validators.ts";
import { toProberView, toValidatorView } from "../../fleet/views.ts";
import { removeValidator } from "../../scheduler/remove-validator.ts";
import type { LiveState } from "../../state/live-state.ts";
import { allowRole, createOk, okSchema, router, runAsActor } from "../trpc.ts";

const idInput = z.strictObject({ id: name });
const drainInput = idInput.extend({ drained: z.boolean().default(true) });

/** Natural order: v2 sorts before v10. */
const { compare } = new Intl.Collator("en", { numeric: true });
const sortById = <Agent extends { id: string }>(agents: Agent[]) =>
  agents.sort((a, b) => compare(a.id, b.id));
const listValidators = (state: LiveState) =>
  sortById(state.validators.getAll()).map((validator) => toValidatorView(state, validator));

export const validators = router({
  list: allowRole("viewer", "GET /admin/validators", "List validators with their slots")
    .input(z.strictObject(paging))
    .output(createPageSchema(contract.validatorView))
    .query(({ ctx, input }) => ctx.writer.run((tx) => paginateArray(listValidators(tx), input))),

  add: allowRole("admin", "POST /admin/validators", "Register a validator and get its token")
    .input(contract.newValidator)
    .output(contract.agentToken.extend({ slots: z.array(z.string()) }))
    .mutation(({ ctx, input }) => addValidator(ctx, ctx.actor, input)),

  register: allowRole("admin", "POST /admin/fleet/register", "Register the project's VMs by name or tag")
    .input(contract.fleetSearch)
    .output(z.object({ validators: z.array(contract.discoveredValidator) }))
    .mutation(async ({ ctx, input }) => ({
      validators: sortById(await registerServers(ctx, ctx.actor, input)),
    })),

  drain: allowRole("operator", "POST /admin/validators/{id}/drain", "Drain or undrain a validator")
    .input(drainInput)
    .output(contract.validatorView)
    .mutation(({ ctx, input }) => runAsActor(ctx, drainValidator, input.id, input.drained)),

  replaceToken: allowRole("admin", "POST /admin/validators/{id}/token", "Replace a validator's token")
    .input(idInput)
    .output(contract.agentToken)
    .mutation(({ ctx, input }) => runAsActor(ctx, replaceToken, "validator", input.id)),

  remove: allowRole("admin", "DELETE /admin/validators/{id}", "Remove a validator, releasing its addresses")
    .input(idInput)
    .output(okSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, removeValidator, input.id).then(createOk)),
});

export const probers = router({
  list: allowRole("viewer", "GET /admin/probers", "List sites")
    .input(z.strictObject(paging))
    .output(createPageSchema(contract.proberView))
    .query(({ ctx, input }) =>
      ctx.writer.run((tx) => paginateArray(sortById(tx.probers.getAll()).map(toProberView), input)),
    ),

  add: allowRole("admin", "POST /admin/probers", "Register a site and get its prober's token")
    .input(idInput)
    .output(contract.agentToken)
    .mutation(({ ctx, input }) => runAsActor(ctx, addProber, input.id)),

  drain: allowRole("operator", "POST /admin/probers/{id}/drain", "Drain or undrain a site")
    .input(drainInput)
    .output(contract.proberView)
    .mutation(({ ctx, input }) => runAsActor(ctx, drainProber, input.id, input.drained)),

  replaceToken: allowRole("admin", "POST /admin/probers/{id}/token", "Replace a prober's token")
    .input(idInput)
    .output(contract.agentToken)
    .mutation(({ ctx, input }) => runAsActor(ctx, replaceToken, "prober", input.id)),

  remove: allowRole("admin", "DELETE /admin/probers/{id}", "Remove a site")
    .input(idInput)
    .output(okSchema)
    .mutation(({ ctx, input }) => runAsActor(ctx, removeProber, input.id).then(createOk)),
});
