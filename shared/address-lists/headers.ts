/** Classifies columns by their header, in English and Russian. */

const normalizeHeader = (header: string): string =>
  header
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/[^\p{L}\d]+/gu, " ")
    .trim();

const createWordPattern = (pattern: string) => new RegExp(`(?:^| )(?:${pattern})(?: |$)`, "u");

const IP = "(?:ip ?(?:v4)?s? ?)?(?:addr(?:ess(?:es)?)?|адреса?)?";
/** In ascending order of precedence as the address column. */
const ADDRESS_HEADER_PATTERNS = [
  /^(?:ip )?(?:prefix(?:es)?|cidrs?|subnets?|networks?|ranges?|префиксы?|(?:под)?сет[ьи]|диапазоны?)$/,
  new RegExp(`^(?=.)(?:${IP}|адреса? ip)$`),
  new RegExp(`^(?:floating|public|external|fips?|(?:плавающ|публичн|внешн|бел)\\p{L}+) ?${IP}$`, "u"),
];
export const FLOATING_IP_RANK = ADDRESS_HEADER_PATTERNS.length;
const OTHER_COLUMN_PATTERN = createWordPattern(
  "fixed(?:ips?)?|private|internal|inside|gateway|gw|router|(?:net)?mask|nameservers?|dns|evidence|" +
    "comments?|descriptions?|notes?|remarks?|" +
    "(?:фиксир|внутрен|приватн|частн|шлюз|маск|коммент|описан|примечан|заметк)\\p{L}*",
);
const ADDRESS_WORD_PATTERN = createWordPattern("ips?|ipv4|addr(?:ess(?:es)?)?|hosts?|адрес\\p{L}*");

/** Returns the precedence of `header` as the address column, or 0 if it matches no pattern. */
export const getHeaderRank = (header: string): number =>
  ADDRESS_HEADER_PATTERNS.findLastIndex((pattern) => pattern.test(normalizeHeader(header))) + 1;

/** True for fixed IPs, gateways and comments, which are read only when `--column` selects them. */
export const isOtherColumn = (header: string): boolean => OTHER_COLUMN_PATTERN.test(normalizeHeader(header));

/** True if `text`, alone on a line above addresses, is a header and not an invalid entry. */
export const isSingleColumnHeader = (text: string): boolean =>
  !/\w\.\w/.test(text) &&
  (getHeaderRank(text) > 0 ||
    isOtherColumn(text) ||
    ADDRESS_WORD_PATTERN.test(normalizeHeader(text.replace(/-\d+$/, "x"))));

/** These headers count even in a comment or without delimiters; otherwise fixed IPs would be read as free text. */
export const hasFixedIpHeader = (headers: string[]): boolean =>
  headers.some((header) => getHeaderRank(header) > 1) &&
  headers.some((header) => /^(?:fixed|private)\b/.test(normalizeHeader(header)));

/** NetBox writes a mask after every address, and has a VRF column beside it. */
export const isHostColumn = (header: string, others: string[]): boolean =>
  getHeaderRank(header) > 1 && others.some((other) => createWordPattern("vrf").test(normalizeHeader(other)));

export const isNetworkColumn = (header: string): boolean => getHeaderRank(header) === 1;

/** True if a bare number under `header` is a prefix length. Under "Network" or "Length" it need not be. */
export const isMaskColumn = (header: string): boolean =>
  /^(?:prefix|cidr)(?: ?len(?:gth)?)?$|^(?:длина )?префикса?$/.test(normalizeHeader(header)) ||
  createWordPattern("(?:net|subnet)?mask(?:len)?|маск\\p{L}").test(normalizeHeader(header));

const SIZE_PATTERN = createWordPattern(
  "len(?:gth)?|bits|size|count|hosts|qty|quantity|длина|размер|кол(?:ичество| во)",
);
export const isSizeColumn = (header: string): boolean =>
  isMaskColumn(header) || SIZE_PATTERN.test(normalizeHeader(header));

/** True if `header` may be the start of a title such as "Addresses, March", whose comma is not a delimiter. */
export const mayBeTitle = (header: string): boolean =>
  /(?:addresses|ips|адреса)$/.test(normalizeHeader(header));

export const isRangeStart = (header: string): boolean =>
  createWordPattern("start|first|from|начал\\p{L}*|перв\\p{L}+|от").test(normalizeHeader(header));

export const isRangeEnd = (header: string): boolean =>
  createWordPattern("end|last|to|коне\\p{L}+|последн\\p{L}+|до").test(normalizeHeader(header));

export const isSameHeader = (a: string, b: string): boolean =>
  a === b || (normalizeHeader(a) !== "" && normalizeHeader(a) === normalizeHeader(b));
