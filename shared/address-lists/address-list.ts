/** The parsed address list, and functions that iterate over it. */
import { toAddress } from "../address.ts";
import type { ListFormat } from "../contracts/limits.ts";
import type { Rejection } from "../contracts/rejections.ts";
import { EventLoopYielder } from "./event-loop-yielder.ts";

export interface AddressList {
  /** In input order, without duplicates and with exclusions applied. */
  numbers: Uint32Array;
  count: number;
  /** The number of duplicate addresses in the input. */
  repeated: number;
  /** Addresses excluded with `!`, kept so that the exclusions also apply to merged lists. */
  excluded: Uint32Array;
  /** The first `MAX_REJECTIONS_KEPT` of `rejected_count`. */
  rejected: Rejection[];
  rejected_count: number;
  /** The number of rejected entries that are exclusions. They cannot be skipped. */
  rejected_exclusions: number;
  format: ListFormat;
  /** The header, or else the number, of the table column that was read. */
  column: string | null;
}

type AddressNumbers = Pick<AddressList, "numbers">;

/** A million short strings cost far more to validate, serialize and parse than a few thousand long ones. */
const MAX_TEXTS = 10_000;

export function* iterateAddresses({ numbers }: AddressNumbers): Generator<string> {
  for (const number of numbers) yield toAddress(number);
}

/** Returns strings that `readTexts` parses in the same order: one range each, or several in a long list. */
export async function formatRanges({ numbers }: AddressNumbers): Promise<string[]> {
  const isRangeEnd = (number: number, index: number) => numbers[index + 1] !== number + 1;
  const rangesPerText =
    numbers.reduce((count, number, index) => count + +isRangeEnd(number, index), 0) / MAX_TEXTS;
  const yielder = new EventLoopYielder();
  const texts: string[] = [];
  const ranges: string[] = [];
  let first: number | undefined;
  for (const [index, number] of numbers.entries()) {
    first ??= number;
    if (!isRangeEnd(number, index)) continue;
    ranges.push(first === number ? toAddress(number) : `${toAddress(first)}-${toAddress(number)}`);
    first = undefined;
    if (ranges.length >= rangesPerText || index === numbers.length - 1)
      texts.push(ranges.splice(0).join(" "));
    if (yielder.shouldYield()) await yielder.yield();
  }
  return texts;
}

/** Yields the first `earlyPerBlock` addresses of each /24, then the rest, so that a failing block is detected early. */
export function* iterateInSpreadOrder(list: AddressNumbers, earlyPerBlock = 3): Generator<number> {
  for (const isFirstPass of [true, false]) {
    const countsByBlock = new Map<number, number>();
    for (const number of list.numbers) {
      const blockCount = countsByBlock.get(number >>> 8) ?? 0;
      countsByBlock.set(number >>> 8, blockCount + 1);
      if (blockCount < earlyPerBlock === isFirstPass) yield number;
    }
  }
}
