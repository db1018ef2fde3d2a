import { Group, VisuallyHidden } from "@mantine/core";
import { keepPreviousData } from "@tanstack/react-query";
import { type Key, type ReactNode, useState } from "react";
import { tCommon } from "../i18n/common.ts";
import { EmptyState, SmallButton } from "./layout.tsx";
import { type Query, QueryView } from "./query-view.tsx";
import type { Severity } from "./severity.tsx";

export interface Column<Row> {
  title: string;
  render(row: Row): ReactNode;
  kind?: "number" | "text" | "bar" | "actions";
  /** Hidden on narrow screens. */
  secondary?: boolean;
}

interface TableProps<Row> {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  getKey(row: Row): Key;
  getSeverity?(row: Row): Severity | undefined;
  fallback?: ReactNode;
  /** On narrow screens, wraps each row onto several lines and labels its cells with the column titles. */
  responsive?: boolean;
}

export function Table<Row>(props: TableProps<Row>) {
  const { label, rows, getKey, getSeverity, fallback, responsive } = props;
  if (rows.length === 0) return fallback && <EmptyState>{fallback}</EmptyState>;
  const columns = props.columns.filter((column) => column !== false);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a scrollable region must be keyboard-focusable
    <div className="table" data-stacked={responsive} tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, kind, secondary }) => (
              <th key={title} scope="col" data-kind={kind} data-secondary={secondary}>
                {kind === "actions" ? <VisuallyHidden>{title}</VisuallyHidden> : title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={getKey(row)} data-severity={getSeverity?.(row)}>
              {columns.map(({ title, render, kind, secondary }) => (
                <td key={title} data-title={title} data-kind={kind} data-secondary={secondary}>
                  {kind === "actions" ? (
                    <Group gap={6} justify="flex-end" wrap="nowrap">
                      {render(row)}
                    </Group>
                  ) : (
                    render(row)
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const KEEP_PREVIOUS_PAGE = { placeholderData: keepPreviousData };

/** Cursor pagination. Resets to the first page when `filter` changes. */
export function usePaging(filter: unknown, limit = 50) {
  const key = JSON.stringify(filter);
  const [history, setHistory] = useState({ key, cursors: [] as string[] });
  if (history.key !== key) setHistory({ key, cursors: [] });
  const cursors = history.key === key ? history.cursors : [];
  return {
    input: { limit, cursor: cursors.at(-1) },
    goBack: cursors.length > 0 ? () => setHistory({ key, cursors: cursors.slice(0, -1) }) : undefined,
    // Deduplicate: a second click before the next page loads passes the same cursor.
    goForward: (cursor: string) => setHistory({ key, cursors: [...new Set([...cursors, cursor])] }),
  };
}

interface QueryTableProps<Row> extends Omit<TableProps<Row>, "rows"> {
  query: Query<{ items: Row[]; next_cursor: string | null }>;
  paging?: PagerProps["paging"];
}

/** A table of a list query's items, followed by a pager if `paging` is set. */
export const QueryTable = <Row,>({ query, paging, ...tableProps }: QueryTableProps<Row>) => (
  <QueryView query={query}>
    {({ items, next_cursor }) => (
      <>
        <Table rows={items} {...tableProps} />
        {paging && <Pager paging={paging} nextCursor={next_cursor} />}
      </>
    )}
  </QueryView>
);

type PagerProps = { paging: ReturnType<typeof usePaging>; nextCursor: string | null };

export function Pager({ paging: { goBack, goForward }, nextCursor: cursor }: PagerProps) {
  if (!goBack && !cursor) return null;
  return (
    <Group justify="flex-end" gap="xs">
      <SmallButton disabled={!goBack} onClick={goBack}>
        {tCommon("previous")}
      </SmallButton>
      <SmallButton disabled={!cursor} onClick={() => cursor && goForward(cursor)}>
        {tCommon("next")}
      </SmallButton>
    </Group>
  );
}
