import { formatIsoTime } from "../../shared/clock.ts";
import type { Db } from "../db/dialect.ts";
import { type Paging, toPage } from "../db/paging.ts";
import { registryIdToAddress, toRegistryId } from "../db/registry-id.ts";
import { empty, join, query, raw, sql } from "../db/sql.ts";
import type { Event, NewEvent } from "../state/rows.ts";

interface EventFilter extends Paging {
  address?: string;
  type?: string;
  audit: boolean;
  order: "asc" | "desc";
}

export const toEventView = <Row extends NewEvent>(event: Row) => ({
  ...event,
  at: formatIsoTime(event.at),
  address: event.registry_id === null ? null : registryIdToAddress(event.registry_id),
});

export async function listEvents(db: Db, { address, type, audit, order, limit, cursor }: EventFilter) {
  const conditions = [
    address ? sql`AND registry_id = ${toRegistryId(address)}` : empty,
    type ? sql`AND type = ${type}` : empty,
    // The subquery makes the planner start from the few audit events instead of scanning all events.
    audit ? sql`AND id IN (SELECT id FROM events WHERE actor > '')` : empty,
    cursor ? sql`AND id ${raw(order === "asc" ? ">" : "<")} ${Number(cursor)}` : empty,
  ];
  const events = await query<Event>(
    db,
    sql`SELECT * FROM events WHERE true ${join(conditions, " ")} ORDER BY id ${raw(order)} LIMIT ${limit + 1}`,
  );
  return toPage(events.map(toEventView), limit, ({ id }) => id);
}
