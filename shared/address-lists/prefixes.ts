import { toAddress } from "../address.ts";

/** Aggregates addresses, added in ascending order, into the minimal set of prefixes that covers exactly them. */
export class PrefixAggregator {
  #first = 0;
  #last = -1;

  /** Returns the prefixes of the preceding range if `number` is not contiguous with it. */
  add(number: number): string[] {
    const complete = number > this.#last + 1 ? this.flush() : [];
    if (this.#last < this.#first) this.#first = number;
    this.#last = number;
    return complete;
  }

  flush(): string[] {
    const prefixes: string[] = [];
    while (this.#first <= this.#last) {
      let bits = 32;
      const isAlignedWithinRange = (size: number) =>
        this.#first % size === 0 && this.#first + size - 1 <= this.#last;
      while (bits > 0 && isAlignedWithinRange(2 ** (33 - bits))) bits--;
      prefixes.push(`${toAddress(this.#first)}/${bits}`);
      this.#first += 2 ** (32 - bits);
    }
    return prefixes;
  }
}
