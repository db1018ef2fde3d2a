/** Joins a range or a prefix that a table gives in two columns: start and end, or network and mask. */
import { isAddress, toAddress, toNumber } from "../address.ts";
import { startsLikeAddress } from "./entry.ts";
import { isMaskColumn, isNetworkColumn, isRangeEnd, isRangeStart } from "./headers.ts";

const PREFIX_LENGTHS = new Map(
  Array.from({ length: 32 }, (_, index) => [toAddress(-1 << (31 - index)), `${index + 1}`]),
);

/** An invalid `mask` is returned unchanged, so that the joined entry is rejected. */
const getPrefixLength = (mask: string): string => PREFIX_LENGTHS.get(mask) ?? mask.replace(/^\//, "");

/** The regional registries' statistics files have no headers: `ripencc|NL|ipv4|203.0.113.0|256|…`. */
const REGISTRY = /^(?:afrinic|apnic|arin|lacnic|ripencc)$/;

const formatRange = (first: string, count: string): string =>
  isAddress(first) && /^[1-9]\d{0,7}$/.test(count)
    ? `${first}-${toAddress(toNumber(first) + Number(count) - 1)}`
    : `${first}+${count}`;

type ColumnJoiner = (cells: string[]) => string[];

const createJoiner =
  (left: number, right: number, join: (left: string, right: string) => string): ColumnJoiner =>
  (cells) =>
    cells[left] && cells[right] ? cells.with(left, join(cells[left], cells[right])).with(right, "") : cells;

/** Selects the columns to join from `headers` and `firstRow`, the first row that holds an address. */
export function createPairJoiner(headers: string[], firstRow: string[]): ColumnJoiner {
  if (REGISTRY.test(firstRow[0] ?? "") && firstRow[2] === "ipv4") return createJoiner(3, 4, formatRange);

  const maskIndex = headers.findIndex((header, index) => {
    const cell = firstRow[index] ?? "";
    return PREFIX_LENGTHS.has(cell) || (isMaskColumn(header) ? /^\/?\d\d?$/ : /^\/\d\d?$/).test(cell);
  });
  const hasAddress = (index: number) => index !== maskIndex && startsLikeAddress(firstRow[index] ?? "");
  const [start = -1, end = -1, network = -1] = [isRangeStart, isRangeEnd, isNetworkColumn].map((predicate) =>
    headers.findIndex((header, index) => predicate(header) && hasAddress(index)),
  );
  if (start >= 0 && end > start) return createJoiner(start, end, (a, b) => `${a}-${b}`.replace(/\/\d+/g, ""));

  // Without a network column, a mask applies only to the column immediately before it.
  const addressIndex = network >= 0 ? network : maskIndex - 1;
  if (maskIndex < 0 || !hasAddress(addressIndex)) return (cells) => cells;
  return createJoiner(addressIndex, maskIndex, (address, cell) =>
    /[-/]/.test(address) ? address : `${address}/${getPrefixLength(cell)}`,
  );
}
