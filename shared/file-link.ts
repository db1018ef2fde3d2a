/** JSON cannot contain a file, so this link sends `file` as the request body and other fields in the query. */
import { httpLink, type TRPCLink } from "@trpc/client";
import type { AnyTRPCRouter } from "@trpc/server";

export const createFileLink =
  <Router extends AnyTRPCRouter>(url: string, headers: Record<string, string> = {}): TRPCLink<Router> =>
  (runtime) =>
  ({ op, next }) => {
    const { file, ...fields } = (op.input ?? {}) as Record<string, unknown>;
    if (!(file instanceof Uint8Array)) return next(op);
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(fields)) if (value !== undefined) query.set(name, `${value}`);
    const upload = httpLink({ url: `${url}?${query}`, headers });
    return upload(runtime)({ op: { ...op, input: file }, next });
  };
