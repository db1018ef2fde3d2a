import type { AnyTRPCProcedure } from "@trpc/server";
import type { z } from "zod";
import { appRouter } from "./router.ts";
import type { Meta } from "./trpc.ts";

export interface Procedure extends Meta {
  /** Its name on /trpc, such as `runs.create`. */
  path: string;
  type: "query" | "mutation" | "subscription";
  input: z.ZodType | undefined;
  output: z.ZodType | undefined;
}

/** Procedure metadata, from which the REST routes and the OpenAPI document are generated. */
export const procedures: Procedure[] = Object.entries(
  appRouter._def.procedures as unknown as Record<string, AnyTRPCProcedure>,
).map(([path, { _def }]) => ({
  ...(_def.meta as Meta),
  path,
  type: _def.type,
  input: _def.inputs[0] as z.ZodType | undefined,
  output: (_def as { output?: z.ZodType }).output,
}));
