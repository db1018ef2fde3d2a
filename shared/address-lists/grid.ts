/** Converts the rows of a text file or a sheet into cells, each with its column header. */

import { createPairJoiner } from "./column-pairs.ts";
import { startsLikeAddress } from "./entry.ts";
import { getHeaderRank, hasFixedIpHeader, isSingleColumnHeader } from "./headers.ts";
import { type Cell, type Column, FORMULA_ERROR, type Pages, SAMPLE_CHARACTERS } from "./table.ts";

export interface Row {
  line: number;
  /** Trimmed. For a sheet the array is sparse, with holes for empty cells. */
  cells: string[];
}

/** The maximum number of rows searched for the header row. */
const MAX_ROWS_ABOVE_ADDRESSES = 1000;

const hasAddress = (row: Row): boolean => row.cells.some(startsLikeAddress);
const getNonEmptyCells = (row: Row): string[] => row.cells.filter(Boolean);
const isHashValue = (cell: string): boolean => /^#\d+$/.test(cell) || FORMULA_ERROR.test(cell);
/**
 * A lone `#` is the header of a row-number column. A row that begins with `#101` or `#N/A` holds a ticket number or a
 * formula error, and skipping it as a comment would silently drop an address.
 */
const isComment = ({ cells }: Row): boolean =>
  /^#./.test(cells[0] ?? "") && !isHashValue(cells[0] ?? "") && !hasFixedIpHeader(cells);

/** The row nearest the first address need not be the header: titles may precede it, and invalid addresses follow it. */
function findHeaderRow(rows: Row[]): Row | undefined {
  const firstAddressRow = rows.find(hasAddress);
  const rowsAbove = firstAddressRow ? rows.slice(0, rows.indexOf(firstAddressRow)) : rows;
  const getCellsAboveAddresses = (row: Row) =>
    row.cells.filter(
      (cell, index) => cell && (!firstAddressRow || startsLikeAddress(firstAddressRow.cells[index] ?? "")),
    );
  const minCellCount = Math.max(2, firstAddressRow ? getNonEmptyCells(firstAddressRow).length - 1 : 0);
  const hasWord = (row: Row) => getCellsAboveAddresses(row).some((cell) => !/\w[.:]+\w|^\d/.test(cell));
  return (
    rowsAbove.findLast((row) => getCellsAboveAddresses(row).some((cell) => getHeaderRank(cell) > 0)) ??
    rowsAbove.findLast((row) => getCellsAboveAddresses(row).some(isSingleColumnHeader)) ??
    rowsAbove.find((row) => getNonEmptyCells(row).length >= minCellCount && hasWord(row))
  );
}

/** Returns a function that converts the rows below `headerRow` into cells. */
function createCellConverter(headerRow?: Row, firstAddressRow?: Row): (rows: Row[]) => Cell[] {
  const headers = Array.from(headerRow?.cells ?? [], (text = "") => text);
  const columns: Column[] = [];
  const getColumn = (index: number): Column => {
    columns[index] ??= { header: headers[index] || String(index + 1), parents: [], number: index + 1 };
    return columns[index];
  };
  const joinPair = createPairJoiner(headers, firstAddressRow?.cells ?? []);
  return (rows) => {
    const cells: Cell[] = [];
    for (const row of rows) {
      if (headerRow && row.line < headerRow.line) continue;
      // The header row yields empty cells, so that an empty column is also detected.
      (row === headerRow ? row.cells : joinPair(row.cells)).forEach((text, index) => {
        if (text)
          cells.push({ line: row.line, column: getColumn(index), text: row === headerRow ? "" : text });
      });
    }
    return cells;
  };
}

export async function* readGridCells(pages: Pages<Row>): AsyncGenerator<Cell[]> {
  let bufferedRows: Row[] = [];
  let characterCount = 0;
  let convertRows: ((rows: Row[]) => Cell[]) | undefined;
  const createConverter = () =>
    createCellConverter(findHeaderRow(bufferedRows), bufferedRows.find(hasAddress));
  for await (const page of pages) {
    bufferedRows = bufferedRows.concat(page.filter((row) => row.cells.some(Boolean) && !isComment(row)));
    if (!convertRows) {
      for (const { cells } of page) characterCount += cells.join("").length;
      const isFull = bufferedRows.length > MAX_ROWS_ABOVE_ADDRESSES || characterCount > SAMPLE_CHARACTERS;
      if (isFull || bufferedRows.some(hasAddress)) convertRows = createConverter();
    }
    yield convertRows?.(bufferedRows.splice(0)) ?? [];
  }
  if (!convertRows) yield createConverter()(bufferedRows);
}
