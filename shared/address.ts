/** IPv4 arithmetic. An address is text in the API and an unsigned 32-bit number in calculations. */

const DOT = 46;
const ZERO = 48;

/** First and last address, inclusive. */
export type Range = readonly [first: number, last: number];

/**
 * Parses `text` up to index `end` as an address, or returns NaN. Rejects zero-padded octets, which some
 * programs read as octal. A single pass without a regex or `split`, as a list can have a million entries.
 */
export function parseAddressUntil(text: string, end: number): number {
  let number = 0;
  let dotCount = 0;
  let octet = -1;
  for (let index = 0; index < end; index++) {
    const code = text.charCodeAt(index);
    if (code === DOT && octet >= 0 && dotCount++ < 3) {
      number = (number << 8) | octet;
      octet = -1;
    } else {
      if (code < ZERO || code > ZERO + 9 || octet === 0) return Number.NaN;
      octet = Math.max(octet, 0) * 10 + code - ZERO;
      if (octet > 255) return Number.NaN;
    }
  }
  return dotCount === 3 && octet >= 0 ? number * 256 + octet : Number.NaN;
}

export const toNumber = (address: string): number => parseAddressUntil(address, address.length);

export const isAddress = (text: string): boolean => toNumber(text) >= 0;

export const toAddress = (number: number): string =>
  `${number >>> 24}.${(number >>> 16) & 255}.${(number >>> 8) & 255}.${number & 255}`;

/** The last address of `a-b` or `a-20`. */
export const expandRangeEnd = (start: string, end: string): string =>
  end.includes(".") ? end : start.slice(0, start.lastIndexOf(".") + 1) + end;

const PREFIX_SIZES = new Map(Array.from({ length: 33 }, (_, bits) => [`${bits}`, 2 ** (32 - bits)]));

/** The range of the prefix of `length` bits that contains the address; null if `length` is invalid. */
export function getEnclosingRange(number: number, length: string): Range | null {
  const size = PREFIX_SIZES.get(length);
  if (!size) return null;
  const first = Math.floor(number / size) * size;
  return [first, first + size - 1];
}

/** The range of `a.b.c.d/n` or of a single address, ignoring host bits; null if `text` is neither. */
export function parsePrefixRange(text: string): Range | null {
  const [, address = "", length = "32"] = /^([\d.]+)(?:\/(\d+))?$/.exec(text) ?? [];
  return isAddress(address) ? getEnclosingRange(toNumber(address), length) : null;
}

/** As in `203.0.113.5/24`, which could mean one host or its whole network. */
export function hasHostBits(text: string): boolean {
  const range = parsePrefixRange(text);
  return range !== null && range[0] !== toNumber(text.replace(/\/.*/, ""));
}

/** The /24 that contains the address, such as `203.0.113.0/24`. */
export const getAddressBlock = (address: string): string =>
  `${address.slice(0, address.lastIndexOf("."))}.0/24`;

export const isLoopback = (address: string): boolean => isAddress(address) && address.startsWith("127.");
export const isLinkLocal = (address: string): boolean => address.startsWith("169.254.");
