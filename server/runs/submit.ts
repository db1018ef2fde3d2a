import type { z } from "zod";
import { type AddressList, iterateInSpreadOrder } from "../../shared/address-lists/address-list.ts";
import { readTexts } from "../../shared/address-lists/read.ts";
import { REJECTED_EXCLUSION } from "../../shared/contracts/rejections.ts";
import type { EnqueueCounts, newRun } from "../../shared/contracts/runs.ts";
import { AppError } from "../../shared/errors.ts";
import { needsSites, needsValidator, type Profile } from "../../shared/profile.ts";
import type { Context } from "../context.ts";
import { numberToRegistryId } from "../db/registry-id.ts";
import { getUndrainedSites } from "../fleet/working.ts";
import { requireProfile } from "../profiles/service.ts";
import { requireProvider } from "../providers/call-provider.ts";
import { IMPORT_CHUNK_SIZE, runWhenAdmitted } from "../scheduler/admission.ts";
import { enqueueAddresses } from "../scheduler/enqueue.ts";
import { createResultCounts, finishRunIfDone } from "../scheduler/run-counters.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Run } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

type NewRun = z.output<typeof newRun>;

const MAX_LISTED_REJECTIONS = 5;

function validateList(list: AddressList, skipInvalid: boolean): void {
  const { rejected, rejected_count, rejected_exclusions, count } = list;
  if (rejected_count > 0 && !skipInvalid) {
    const descriptions = rejected
      .slice(0, MAX_LISTED_REJECTIONS)
      .map(({ line, text, reason }) => `line ${line} (${text}): ${reason}`);
    const suffix =
      rejected_count > descriptions.length ? ` And ${rejected_count - descriptions.length} more.` : "";
    throw new AppError("invalid_input", `Nothing was submitted. ${descriptions.join(" ")}${suffix}`);
  }
  if (rejected_exclusions > 0) throw new AppError("invalid_input", REJECTED_EXCLUSION.en);
  if (count === 0) throw new AppError("invalid_input", "The list contains no address.");
}

/** Rejects a run that could only fail or be inconclusive; the error includes the remedy. */
function requirePrerequisites(context: Context, state: LiveState, profile: Profile): void {
  if (!needsValidator(profile)) return;
  requireProvider(context.provider);
  if (state.settings.current.echo_urls.length === 0) {
    const remedy =
      "Start `ipvet prober --echo-port 8081` outside the cloud and add its URL to the setting echo_urls.";
    throw new AppError("no_echo", `The self-check needs an echo. ${remedy}`);
  }
  if (getUndrainedSites(state).length === 0 && needsSites(profile)) {
    const problem =
      state.probers.size === 0
        ? "there is no prober. Add a site and start `ipvet prober` there"
        : "every site is drained. Undrain one with `ipvet fleet undrain SITE`";
    throw new AppError(
      "no_prober",
      `The profile ${profile.name} checks addresses from outside, and ${problem}, or choose a profile such as self-check.`,
    );
  }
}

function* toRegistryIds(numbers: Iterable<number>): Generator<number> {
  for (const number of numbers) yield numberToRegistryId(number);
}

function createRun(context: Context, tx: Tx, actor: string, input: NewRun, count: number) {
  const profile = requireProfile(tx, input.profile, "invalid_input");
  requirePrerequisites(context, tx, profile);

  // The second half of the sequence range is for second check attempts, which precede any later run.
  const { next_run: id, next_sequence: firstSequence } = tx.system.current;
  tx.system.update({ next_run: id + 1, next_sequence: firstSequence + 2 * count });
  const run: Run = {
    id,
    name: input.name || null,
    profile,
    state: "running",
    total: 0,
    already_queued: 0,
    results: createResultCounts(),
    server_checks_pending: 0,
    back_sequence: firstSequence + count - 1,
    controls: [],
    check_records: {},
    progress_samples: [[tx.now, 0]],
    created_by: actor,
    created_at: tx.now,
    importing_at: tx.now,
    resumed_at: tx.now,
    was_done: false,
    closed_ms: 0,
    finished_at: null,
  };
  tx.runs.put(run);
  const payload = { name: run.name, profile: profile.name, addresses: count };
  tx.emitEvent("run_started", { run_id: id, actor }, payload);
  return { id, firstSequence };
}

/** Validators can claim from the first chunk during the import. Resolves when all chunks are stored. */
export async function submitRun(
  context: Context,
  actor: string,
  input: NewRun,
): Promise<EnqueueCounts & { id: number }> {
  const list = await readTexts(input.addresses);
  validateList(list, input.skip_invalid);
  const { count } = list;
  const ids = toRegistryIds(input.order === "spread" ? iterateInSpreadOrder(list) : list.numbers);

  let createdRun: { id: number; firstSequence: number } | undefined;
  let accepted = 0;
  let offset = 0;
  do {
    const chunk = Array.from({ length: Math.min(IMPORT_CHUNK_SIZE, count - offset) }, () => ids.next().value);
    const importChunk = async (tx: Tx) => {
      const { id, firstSequence } = createdRun ?? createRun(context, tx, actor, input, count);
      if (!tx.runs.get(id)?.importing_at)
        throw new AppError("conflict", `Run ${id} was cancelled while it was being submitted.`);
      const counts = await enqueueAddresses(tx, id, chunk, firstSequence + offset);
      const isLast = offset + chunk.length === count;
      finishRunIfDone(tx, tx.runs.update(tx.runs.require(id), { importing_at: isLast ? null : tx.now }));
      return { id, firstSequence, ...counts };
    };
    const chunkResult = await (createdRun
      ? context.writer.run(importChunk)
      : runWhenAdmitted(context, Int32Array.from(list.numbers, numberToRegistryId), importChunk));
    createdRun = chunkResult;
    accepted += chunkResult.accepted;
    offset += chunk.length;
  } while (offset < count);
  return { id: createdRun.id, accepted, already_queued: count - accepted };
}
