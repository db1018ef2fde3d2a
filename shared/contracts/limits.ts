/** Limits, format names and defaults of runs, lists and exports, shared by the server, CLI and console. */

export const DEFAULT_PROFILE = "general";

export const MAX_RUN_ADDRESSES = 1_048_576;
export const MAX_LIST_BYTES = 64 * 1024 * 1024;

/** Rejections beyond this limit are counted but not listed. */
export const MAX_REJECTIONS_KEPT = 1000;

export const LIST_FORMATS = ["text", "csv", "table", "json", "yaml", "xlsx"] as const;
export type ListFormat = (typeof LIST_FORMATS)[number];

export const EXPORT_FORMATS = ["addresses", "prefixes", "csv", "xlsx", "json", "netbox", "html"] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

/** These formats have no result column, so passing and failing addresses are indistinguishable. */
export const ADDRESS_ONLY_FORMATS: ExportFormat[] = ["addresses", "prefixes"];
export const PASSING_RESULTS = ["pass", "partial"] as const;
export const isPassingResult = (result: string | null): boolean =>
  PASSING_RESULTS.some((passing) => passing === result);

/** Narrows an address-only export to passing results. Returns `filter` itself if others are requested. */
export function applyDefaultExportFilter<Filter extends { result?: unknown; reason?: unknown }>(
  filter: Filter,
  format: ExportFormat,
  all: boolean | undefined,
): Filter {
  const isPassingOnly = ADDRESS_ONLY_FORMATS.includes(format) && !filter.result && !filter.reason && !all;
  return isPassingOnly ? { ...filter, result: [...PASSING_RESULTS] } : filter;
}

/** The response header of a safe export, with its `Clearance` as JSON. */
export const CLEARANCE_HEADER = "ipvet-clearance";
