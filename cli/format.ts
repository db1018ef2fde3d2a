/** Formats numbers, timestamps and fields as text. */
export const formatNumber = (value: number): string => value.toLocaleString("en");

export const formatCount = (value: number, singular: string, plural = `${singular}s`): string =>
  `${formatNumber(value)} ${value === 1 ? singular : plural}`;

export const formatAddressCount = (value: number): string => formatCount(value, "address", "addresses");

export const formatTimestamp = (time: string | null): string => time?.replace(/\.\d+Z$/, "Z") ?? "-";

/** Evidence and payloads, as `name=value` pairs. */
export const formatFields = (values: Record<string, unknown>): string =>
  Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");
