import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { Fragment, type KeyboardEvent } from "react";
import { trpc } from "../api/client.ts";
import { useFormatReason } from "../api/queries.ts";
import { QueryView } from "../ui/query-view.tsx";
import { formatResult, getResultSeverity } from "../ui/results.tsx";
import { SeverityIcon } from "../ui/severity.tsx";

const GRID_SIZE = 16;
const INDEXES = Array.from({ length: GRID_SIZE }, (_, index) => index);
const KEY_OFFSETS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowRight: 1,
  ArrowUp: -GRID_SIZE,
  ArrowDown: GRID_SIZE,
};

const getLastOctet = (address: string) => Number(address.split(".")[3]);

/** The grid is a single tab stop; arrow keys focus the nearest address in their direction. */
function moveFocus(event: KeyboardEvent<HTMLElement>, startHost: number): void {
  const offset = KEY_OFFSETS[event.key];
  if (!offset) return;
  event.preventDefault();
  for (let host = startHost + offset; host >= 0 && host < GRID_SIZE * GRID_SIZE; host += offset) {
    const cell = event.currentTarget.parentElement?.querySelector<HTMLElement>(`[data-host="${host}"]`);
    if (cell) {
      cell.focus();
      return;
    }
  }
}

export function Grid({ block, runId }: { block: string; runId?: number }) {
  const input = { prefix: block, run_id: runId, limit: GRID_SIZE * GRID_SIZE };
  const query = useQuery(trpc.registry.list.queryOptions(input));
  const formatReason = useFormatReason();
  return (
    <QueryView query={query}>
      {({ items }) => {
        const entries = new Map(items.map((entry) => [getLastOctet(entry.address), entry]));
        const renderCell = (host: number) => {
          const entry = entries.get(host);
          if (!entry) return <span key={host} className="cell" />;
          const { address, result, reason } = entry;
          const label = `${address}: ${formatResult(result)}. ${reason ? formatReason(reason) : ""}`;
          return (
            <Link
              key={host}
              to="/registry/$ip"
              params={{ ip: address }}
              search={{ run_id: runId }}
              className="cell"
              data-severity={getResultSeverity(result)}
              data-host={host}
              aria-label={label}
              title={label}
              tabIndex={entry === items[0] ? 0 : -1}
              onKeyDown={(event) => moveFocus(event, host)}
            >
              <SeverityIcon severity={getResultSeverity(result)} />
            </Link>
          );
        };
        return (
          <div className="grid">
            <span />
            {INDEXES.map((column) => (
              <span key={column} aria-hidden>
                {column}
              </span>
            ))}
            {INDEXES.map((row) => (
              <Fragment key={row}>
                <span aria-hidden>.{row * GRID_SIZE}</span>
                {INDEXES.map((column) => renderCell(row * GRID_SIZE + column))}
              </Fragment>
            ))}
          </div>
        );
      }}
    </QueryView>
  );
}
