import type { Caveat } from "../../shared/contracts/addresses.ts";
import type { CheckResult } from "../../shared/contracts/check-result.ts";
import type { Result } from "../../shared/contracts/common.ts";
import type { Run } from "../state/rows.ts";

export interface ExportRow {
  address: string;
  /** Null while the address is not done. */
  result: Result | null;
  reason: string | null;
  explanation: string;
  run_id: number | null;
  profile: string | null;
  finished_at: string | null;
  self_check_failed_on: string[];
  checks: CheckResult[];
}

export type ExportedRun = Pick<Run, "profile" | "created_at" | "finished_at">;

export interface ExportSource {
  title: string;
  generatedAt: Date | string;
  run?: ExportedRun | undefined;
  /** Rendered only in the HTML report. */
  caveats: Caveat[];
  /** Pages, in numeric address order. */
  rows: AsyncIterable<ExportRow[]>;
  /** The same pages without results, which are expensive to load. A format reads either this or `rows`. */
  addresses: AsyncIterable<string[]>;
}
