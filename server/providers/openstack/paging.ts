import { z } from "zod";
import { type CallOptions, ProviderError } from "../provider.ts";
import type { Session } from "./session.ts";

const PAGE_SIZE = 1000;
/** Enough for the largest run on a cloud that limits pages to 100 rows. */
const MAX_PAGES = 20_000;
/** Neutron restarts from the first page when the marker's row is deleted, so a marker may repeat. */
const MAX_MARKER_USES = 3;

type Query = Record<string, string | string[] | undefined>;
const links = z.array(z.object({ rel: z.string(), href: z.string() })).nullish();

/** Creates a function that reads all pages of a collection and deduplicates rows by id. */
export function createListReader<Row extends { id: string }>(
  key: string,
  row: z.ZodType<Row>,
  path = `/${key}`,
) {
  const pageSchema = z.preprocess(
    (page: Record<string, unknown> | null) => ({ rows: page?.[key], links: page?.[`${key}_links`] }),
    z.object({ rows: z.array(row), links }),
  );

  return async (session: Session, operation: string, query: Query, options?: CallOptions): Promise<Row[]> => {
    const search = new URLSearchParams({ limit: String(PAGE_SIZE) });
    for (const [name, values = []] of Object.entries(query)) {
      for (const value of [values].flat()) search.append(name, value);
    }
    const rows = new Map<string, Row>();
    const markerUses = new Map<string, number>();
    for (let pageCount = 0; pageCount < MAX_PAGES; pageCount++) {
      const page = await session.read(operation, `${path}?${search}`, pageSchema, options);
      for (const item of page.rows) rows.set(item.id, item);
      const next = page.links?.find(({ rel }) => rel === "next");
      const last = page.rows.at(-1);
      if (!next || !last) return [...rows.values()];

      // Only the marker is taken from the link: its host is often an internal name, and must not get the token.
      const marker = new URLSearchParams(next.href.split("?")[1]).get("marker") ?? last.id;
      const useCount = (markerUses.get(marker) ?? 0) + 1;
      if (useCount > MAX_MARKER_USES) break;
      markerUses.set(marker, useCount);
      search.set("marker", marker);
    }
    throw new ProviderError("unavailable", `${operation}: pagination of ${path} does not terminate`);
  };
}
