/** Finds the address column of any table and reads it. Each format only has to produce cells. */
import { isAddress } from "../address.ts";
import { AppError } from "../errors.ts";
import { formatExcerpt, type ListBuilder } from "./builder.ts";
import { type MaskInterpretation, startsLikeAddress } from "./entry.ts";
import * as headers from "./headers.ts";

export interface Column {
  /** Empty for a bare list, which is read as free text. */
  header: string;
  /** In JSON and YAML, the keys of the enclosing objects. */
  parents: string[];
  /** In a grid, the 1-based column index. */
  number?: number;
}

/** Cells of one column share one `Column` object. */
export interface Cell {
  line: number;
  column: Column;
  text: string;
}

export type Pages<Item> = Iterable<Item[]> | AsyncIterable<Item[]>;

/** The column is chosen from this many cells, so that the rest can be streamed. */
const SAMPLE_CELLS = 20_000;
/** Also bounds the sample, since a small workbook with long cells could otherwise exhaust memory. */
export const SAMPLE_CHARACTERS = 8_000_000;
const MAX_COLUMNS_IN_MESSAGE = 12;
const PLACEHOLDER = /^(?:none|null|n\/a|[-–—]+)$/i;
/** Commas and spaces in such a cell are a spreadsheet's number format, not entry separators. */
const FORMATTED_NUMBER = /^\d{1,3}(?:[,\s']\d{3})+$|^\d+,\d+(?:e\+?\d+)?$/i;
export const FORMULA_ERROR = /^#(?:[\p{Lu}\d/_]+[!?]|N\/A|Н\/Д)$/u;
/** A count above one, a prefix length or a netmask. */
const SIZE = /^(?!1$)(?:\/?\d+|255\.[\d.]+)$/;

/** The table has no address column. In a workbook, such a sheet is skipped. */
export class NoColumnError extends AppError {
  constructor(message: string) {
    super("invalid_input", message);
  }
}

const getColumnPath = ({ parents, header }: Column): string => [...parents, header].join(".");
const isIgnoredColumn = (column: Column): boolean => headers.isOtherColumn(getColumnPath(column));

/** True for a header that is not UTF-8. The user cannot type it, so messages add its column number. */
const hasDecodingError = (column: Column): boolean => getColumnPath(column).includes("\uFFFD");

function formatColumns(columns: Column[]): string {
  const names = columns.slice(0, MAX_COLUMNS_IN_MESSAGE).map((column) => {
    const path = getColumnPath(column);
    const hasDuplicateName = columns.some((other) => other !== column && getColumnPath(other) === path);
    const isNumbered = column.number && (hasDuplicateName || hasDecodingError(column));
    return `"${formatExcerpt(path)}"${isNumbered ? ` (number ${column.number})` : ""}`;
  });
  const cause =
    ' (the headers cannot be read, as the file is not in UTF-8; Excel can save it as "CSV UTF-8")';
  return names.join(", ") + (columns.some(hasDecodingError) ? cause : "");
}

const createAmbiguityError = (columns: Column[]) =>
  new AppError(
    "invalid_input",
    `Several columns hold addresses: ${formatColumns(columns)}. Choose one with --column. If this is not a table, remove the text above the addresses.`,
  );

/** Returns the column with the highest score, preferring the least nested. Throws on a tie. */
function findBestColumn(columns: Column[], getScore: (column: Column) => number): Column | undefined {
  const compareColumns = (a: Column, b: Column) =>
    getScore(b) - getScore(a) || a.parents.length - b.parents.length;
  const [first, ...rest] = columns.toSorted(compareColumns);
  if (!first) return undefined;
  const ties = getScore(first) === 0 ? rest : rest.filter((other) => compareColumns(first, other) === 0);
  if (ties.length > 0) throw createAmbiguityError([first, ...ties]);
  return first;
}

function findColumn(columns: Column[], requestedColumn: string): Column {
  const hasPath = (column: Column) => getColumnPath(column) === requestedColumn;
  const matches = columns.filter(
    (column) => headers.isSameHeader(column.header, requestedColumn) || hasPath(column),
  );
  const column =
    findBestColumn(matches, (match) => (hasPath(match) ? 2 : 1)) ??
    columns.find(({ number }) => String(number) === requestedColumn);
  if (column) return column;
  throw new NoColumnError(
    `There is no column "${formatExcerpt(requestedColumn)}". Give --column one of ${formatColumns(columns)}.`,
  );
}

function inferColumn(columns: Column[], sample: Cell[]): Column {
  const addressCells = sample.filter(({ text }) => startsLikeAddress(text));
  const addressColumns = [...new Set(addressCells.map((cell) => cell.column))];
  const getRank = (column: Column) => headers.getHeaderRank(column.header);
  const findBest = (candidates: Column[]) =>
    findBestColumn(
      candidates.filter((column) => !isIgnoredColumn(column)),
      getRank,
    );
  // If no cell holds an address, the header still selects the cells to report as rejected.
  const column =
    findBest(addressColumns) ?? findBest(columns.filter((other) => getRank(other) > 0 || !other.header));
  if (column) return column;
  throw new NoColumnError(
    addressColumns.length > 0
      ? `Addresses appear only in ${formatColumns(addressColumns)}, which by the header are not floating IPs. To read one anyway, name it with --column.`
      : `No column holds IPv4 addresses. The columns are ${formatColumns(columns)}; name one with --column to see what is wrong with it.`,
  );
}

interface ColumnSelection {
  column: Column;
  mask: MaskInterpretation;
  /** The cells are the first addresses of blocks whose sizes are in another column, so a bare address is rejected. */
  hasSizeColumn: boolean;
  /** True if an address in the column `other` makes the selection ambiguous. */
  isAmbiguousWith(other: Column): boolean;
}

function selectColumn(sample: Cell[], requestedColumn: string | undefined): ColumnSelection {
  const columns = [...new Set(sample.map((cell) => cell.column))];
  const column = requestedColumn ? findColumn(columns, requestedColumn) : inferColumn(columns, sample);
  const rank = headers.getHeaderRank(column.header);
  const isTitle = column.number === 1 && headers.mayBeTitle(column.header);
  const tableMask = headers.isHostColumn(column.header, columns.map(getColumnPath)) ? "host" : "either";
  return {
    column,
    mask: column.header ? tableMask : "prefix",
    hasSizeColumn:
      (headers.isNetworkColumn(column.header) || headers.isRangeStart(column.header)) &&
      sample.some(
        (cell) => cell.column !== column && SIZE.test(cell.text) && headers.isSizeColumn(cell.column.header),
      ),
    isAmbiguousWith(other) {
      if (requestedColumn || isIgnoredColumn(other)) return false;
      // Next to a generic header such as "IP", addresses in a column without a header may belong to the list too.
      const hasNoHeader =
        other.header === String(other.number) || (isTitle && headers.getHeaderRank(other.header) === 0);
      return rank === 0 || (rank < headers.FLOATING_IP_RANK && hasNoHeader);
    },
  };
}

async function addCells(builder: ListBuilder, cells: Cell[], selection: ColumnSelection): Promise<void> {
  for (const { line, column, text } of cells) {
    if (column !== selection.column) {
      if (startsLikeAddress(text) && selection.isAmbiguousWith(column))
        throw createAmbiguityError([selection.column, column]);
    } else if (FORMATTED_NUMBER.test(text)) {
      builder.reject(line, text, "spreadsheet_number");
    } else if (FORMULA_ERROR.test(text)) {
      builder.reject(line, text, "formula_error");
    } else if (selection.hasSizeColumn && isAddress(text)) {
      builder.reject(line, text, "size_apart");
    } else if (!PLACEHOLDER.test(text) && text !== column.header) {
      const pendingYield = builder.addText(line, text, selection.mask);
      if (pendingYield) await pendingYield;
    }
  }
}

/** Adds the table's address column to the builder, and returns its name. */
export async function readTable(
  builder: ListBuilder,
  pages: Pages<Cell>,
  requestedColumn: string | undefined,
): Promise<string | null> {
  let bufferedCells: Cell[] = [];
  let characterCount = 0;
  let selection: ColumnSelection | undefined;
  for await (const page of pages) {
    bufferedCells = bufferedCells.concat(page);
    for (const { text } of page) characterCount += text.length;
    if (bufferedCells.length >= SAMPLE_CELLS || characterCount > SAMPLE_CHARACTERS)
      selection ??= selectColumn(bufferedCells, requestedColumn);
    if (selection) await addCells(builder, bufferedCells.splice(0), selection);
    if (builder.yielder.shouldYield(Number.POSITIVE_INFINITY)) await builder.yielder.yield();
  }
  if (bufferedCells.length > 0) {
    selection = selectColumn(bufferedCells, requestedColumn);
    await addCells(builder, bufferedCells, selection);
  }
  return selection?.column.header ? formatExcerpt(selection.column.header) : null;
}
