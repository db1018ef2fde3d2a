import { useQuery } from "@tanstack/react-query";
import { type Outputs, trpc } from "../api/client.ts";
import { sumCounts } from "../ui/results.tsx";

export type Block = Outputs["analytics"]["blocks"]["blocks"][number];

export const useBlocks = (runId?: number) => useQuery(trpc.analytics.blocks.queryOptions({ run_id: runId }));
export const getBlockSize = (block: Block) => sumCounts(block) + block.pending;

const getFailureRatio = (block: Block) => block.fail / (sumCounts(block) || 1);

/** A failure ratio of 25% or more suggests a problem with the block rather than with single addresses. */
export const isFailingBlock = (block: Block) => getFailureRatio(block) >= 0.25;

export const sortByFailures = (blocks: Block[]) =>
  blocks.toSorted((a, b) => b.fail - a.fail || b.inconclusive - a.inconclusive);
