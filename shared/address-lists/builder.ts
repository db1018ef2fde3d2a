/** Accumulates entries into an `AddressList`, handling order, duplicates, exclusions, rejections and limits. */
import { randomInt } from "node:crypto";
import type { Range } from "../address.ts";
import { type ListFormat, MAX_REJECTIONS_KEPT, MAX_RUN_ADDRESSES } from "../contracts/limits.ts";
import { REJECTIONS, type Rejection, type RejectionCode } from "../contracts/rejections.ts";
import { AppError } from "../errors.ts";
import type { AddressList } from "./address-list.ts";
import { containsAddress, isPlainEntry, type MaskInterpretation, parseEntry, splitEntries } from "./entry.ts";
import { EventLoopYielder } from "./event-loop-yielder.ts";

/** Bounds the CPU time for a small file that repeats one large prefix. */
const MAX_ADDRESSES_WITH_REPEATS = 8 * MAX_RUN_ADDRESSES;
/** Parsing aborts at this many rejections if they outnumber the addresses: the file is not an address list. */
const ABORT_REJECTION_COUNT = 50_000;
const MAX_QUOTED_CHARACTERS = 80;

/** Truncates `text` and replaces its control characters, so that it is safe to print in a terminal. */
export const formatExcerpt = (text: string): string =>
  text.slice(0, MAX_QUOTED_CHARACTERS).replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, "\uFFFD") +
  (text.length > MAX_QUOTED_CHARACTERS ? "…" : "");

export const createLimitError = (unit: string, limit: number) =>
  new AppError("too_large", `The list has more than ${limit.toLocaleString("en")} ${unit}. Split it up.`);

/** A random seed prevents crafted hash collisions. */
const HASH_SEED = randomInt(2 ** 31);

/** Rehashing dominates the cost of insertion, so the table grows by a large factor. */
const GROWTH_FACTOR = 16;

/** An insertion-ordered set of addresses. A maximum-size run takes 12 MB, where a `Set` allocates 100 MB. */
class OrderedSet {
  size = 0;
  #order = new Uint32Array(16);
  /** An open-addressing hash table, at most half full. 0.0.0.0 is never accepted, so 0 marks an empty slot. */
  #slots = new Uint32Array(32);

  has(number: number): boolean {
    return this.#slots[this.#findSlot(number)] !== 0;
  }

  add(first: number, last: number): void {
    for (let number = first; number <= last; number++) {
      const slot = this.#findSlot(number);
      if (this.#slots[slot] === 0) this.#append(number, slot);
    }
  }

  /** Returns the members that are not in `except`, in insertion order. */
  async toArray(yielder: EventLoopYielder, except?: OrderedSet): Promise<Uint32Array> {
    const members = new Uint32Array(this.size);
    let count = 0;
    for (const number of this.#order.subarray(0, this.size)) {
      if (yielder.shouldYield()) await yielder.yield();
      if (!except?.has(number)) members[count++] = number;
    }
    return members.subarray(0, count);
  }

  #append(number: number, slot: number): void {
    if (this.size === MAX_RUN_ADDRESSES)
      throw createLimitError("addresses, the maximum for a run", MAX_RUN_ADDRESSES);
    this.#order[this.size++] = number;
    this.#slots[slot] = number;
    if (this.size < this.#order.length || this.size === MAX_RUN_ADDRESSES) return;
    const members = this.#order;
    this.#order = new Uint32Array(this.size * GROWTH_FACTOR);
    this.#order.set(members);
    this.#slots = new Uint32Array(this.size * GROWTH_FACTOR * 2);
    for (const member of members) this.#slots[this.#findSlot(member)] = member;
  }

  /** Returns the slot that holds `number`, or the empty slot where it would be inserted. */
  #findSlot(number: number): number {
    const slots = this.#slots;
    const mask = slots.length - 1;
    // Adjacent addresses map to adjacent slots, for cache locality.
    const start = Math.imul((number >>> 4) ^ HASH_SEED, 0x9e3779b1) >>> Math.clz32(mask);
    let slot = (start + (number & 15)) & mask;
    // Probing with a stride of 1 would scan a whole cluster of 16 adjacent addresses.
    while (slots[slot] !== 0 && slots[slot] !== number) slot = (slot + 17) & mask;
    return slot;
  }
}

export class ListBuilder {
  readonly yielder = new EventLoopYielder();
  readonly #included = new OrderedSet();
  readonly #excluded = new OrderedSet();
  readonly #rejected: Rejection[] = [];
  #rejectedCount = 0;
  #rejectedExclusions = 0;
  #totalCount = 0;
  #repeatedCount = 0;
  #lastLine = 0;
  #lastEntry = "";

  /** Adds a line of free text or a cell. Returns a promise only when it yields, because awaiting each line is slow. */
  addText(line: number, text: string, mask: MaskInterpretation): Promise<void> | undefined {
    if (text && !isPlainEntry(text)) return this.#addEntries(line, splitEntries(text), mask);
    const weight = text ? this.#addEntry(line, text, mask) : 1;
    return this.yielder.shouldYield(weight) ? this.yielder.yield() : undefined;
  }

  reject(line: number, text: string, code: RejectionCode): void {
    if (this.#rejected.length < MAX_REJECTIONS_KEPT)
      this.#rejected.push({ line, text: formatExcerpt(text), code, reason: REJECTIONS[code].en });
    if (++this.#rejectedCount >= ABORT_REJECTION_COUNT && this.#rejectedCount > this.#totalCount) {
      const first = this.#rejected[0];
      throw new AppError(
        "invalid_input",
        `This is not an address list: ${this.#rejectedCount.toLocaleString("en")} entries were rejected by line ${line}. The first is "${first?.text}" on line ${first?.line}. ${first?.reason}`,
      );
    }
  }

  async addList(list: AddressList): Promise<void> {
    for (const isExclusion of [false, true]) {
      for (const number of isExclusion ? list.excluded : list.numbers) {
        this.#addRange([number, number], isExclusion);
        if (this.yielder.shouldYield()) await this.yielder.yield();
      }
    }
    this.#rejected.push(...list.rejected.slice(0, MAX_REJECTIONS_KEPT - this.#rejected.length));
    this.#rejectedCount += list.rejected_count;
    this.#rejectedExclusions += list.rejected_exclusions;
    this.#repeatedCount += list.repeated;
  }

  async finish(format: ListFormat, column: string | null): Promise<AddressList> {
    const numbers = await this.#included.toArray(this.yielder, this.#excluded);
    return {
      numbers,
      count: numbers.length,
      repeated: this.#repeatedCount,
      excluded: await this.#excluded.toArray(this.yielder),
      rejected: this.#rejected,
      rejected_count: this.#rejectedCount,
      rejected_exclusions: this.#rejectedExclusions,
      format,
      column,
    };
  }

  /** Adds entries synchronously until the time slice ends, and the remainder after yielding. */
  #addEntries(line: number, entries: Iterator<string>, mask: MaskInterpretation): Promise<void> | undefined {
    for (;;) {
      const { done, value } = entries.next();
      const weight = done ? 1 : this.#addEntry(line, value, mask);
      if (this.yielder.shouldYield(weight))
        return this.yielder.yield().then(() => this.#addEntries(line, entries, mask));
      if (done) return undefined;
    }
  }

  /** Returns the number of addresses processed. */
  #addEntry(line: number, entry: string, mask: MaskInterpretation): number {
    const isExclusion = entry.startsWith("!");
    const range = parseEntry(isExclusion ? entry.slice(1) : entry, mask);
    if (typeof range === "string") {
      const isTrailing = range === "not_an_address" && line === this.#lastLine && /^[^\d!]/.test(entry);
      const followsExclusion = isTrailing && this.#lastEntry.startsWith("!");
      // "!203.0.113.5 to 203.0.113.9" excludes fewer addresses than intended, so it must not be skippable.
      if (isExclusion || (followsExclusion && containsAddress(entry))) this.#rejectedExclusions++;
      const text = isTrailing ? `${this.#lastEntry} ${entry}` : entry;
      this.reject(line, text, isTrailing && !followsExclusion ? "trailing_words" : range);
      return 1;
    }
    this.#lastLine = line;
    this.#lastEntry = entry;
    this.#addRange(range, isExclusion);
    return 1 + range[1] - range[0];
  }

  #addRange([first, last]: Range, isExclusion: boolean): void {
    const size = last - first + 1;
    this.#totalCount += size;
    if (this.#totalCount > MAX_ADDRESSES_WITH_REPEATS)
      throw createLimitError("addresses, counting repeats", MAX_ADDRESSES_WITH_REPEATS);
    const previousSize = this.#included.size;
    (isExclusion ? this.#excluded : this.#included).add(first, last);
    if (!isExclusion) this.#repeatedCount += size - (this.#included.size - previousSize);
  }
}
