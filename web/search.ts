/** Query string parsers. Invalid values are dropped, so that a mistyped URL still opens. */
import { type AddressState, RESULTS, type Result, tState } from "./ui/results.tsx";

/** The router retains unknown keys, so a page must parse its filter again before sending it to the API. */
type RawSearch = Partial<
  Record<keyof AddressFilter | "block" | "before" | "after" | "address" | "type" | "audit", unknown>
>;

/** The router parses numeric strings, such as the validator id "17", as numbers. */
const parseString = (value: unknown) =>
  typeof value === "string" || typeof value === "number" ? String(value) || undefined : undefined;
const parseId = (value: unknown) =>
  Number.isInteger(value) && Number(value) > 0 ? Number(value) : undefined;
const parseEnum = <Value>(allowedValues: Value[], value: unknown) =>
  allowedValues.find((allowed) => allowed === value);

export const parseRunFilter = (raw: RawSearch): { run_id?: number } => ({ run_id: parseId(raw.run_id) });

export interface AddressFilter {
  run_id?: number;
  result?: Result;
  state?: AddressState;
  reason?: string;
  prefix?: string;
  validator?: string;
  site?: string;
}

export const parseFilter = (raw: RawSearch): AddressFilter => ({
  ...parseRunFilter(raw),
  result: parseEnum(RESULTS, raw.result),
  state: parseEnum(tState.keys, raw.state),
  reason: parseString(raw.reason),
  prefix: parseString(raw.prefix),
  validator: parseString(raw.validator),
  site: parseString(raw.site),
});

export const parseMapSearch = (raw: RawSearch): { run_id?: number; block?: string } => ({
  ...parseRunFilter(raw),
  block: parseString(raw.block),
});

export const parseRunPair = (raw: RawSearch): { before?: number; after?: number } => ({
  before: parseId(raw.before),
  after: parseId(raw.after),
});

export const parseEventFilter = (raw: RawSearch): { address?: string; type?: string; audit?: boolean } => ({
  address: parseString(raw.address),
  type: parseString(raw.type),
  audit: raw.audit === true || undefined,
});
