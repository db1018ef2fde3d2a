export interface Paging {
  limit: number;
  cursor?: string | null | undefined;
}

/** `rows` must be fetched with `limit + 1`, to detect whether another page follows. */
export function toPage<Row>(rows: Row[], limit: number, getCursor: (row: Row) => number) {
  const items = rows.slice(0, limit);
  const last = items.at(-1);
  return { items, next_cursor: last !== undefined && rows.length > limit ? String(getCursor(last)) : null };
}

/** Paginates an in-memory array. The cursor is an index. */
export function paginateArray<Item>(items: Item[], { limit, cursor }: Paging) {
  const start = Math.max(Number(cursor ?? 0), 0);
  const end = start + limit;
  return { items: items.slice(start, end), next_cursor: end < items.length ? String(end) : null };
}
