/** Renders the reference section of docs/CHECKS.md from the registry of check kinds. */
import { isDeepStrictEqual } from "node:util";
import { COMMON_REASONS, describeKinds, getCheckKind } from "../../shared/checks/index.ts";
import type { Reasons } from "../../shared/checks/kind.ts";
import { buildOptionRows, formatCode, renderOptionsTable, renderTable, type Schema } from "./markdown.ts";

const COMMON_OPTIONS = ["id", "level", "timeout_seconds"];
const LOCATIONS = { validator: "the validator", site: "each site", server: "the server" };

const renderReasonsTable = (reasons: Reasons) =>
  renderTable(
    ["Reason", "Status", "Meaning"],
    Object.entries(reasons).map(([reason, { status, en }]) => [formatCode(reason), status, en]),
  );

export function renderCheckKinds(): string {
  const kinds = describeKinds();
  const common = buildOptionRows(kinds[0]?.options ?? {}, (name) => COMMON_OPTIONS.includes(name));
  // A common option is shown again where a kind gives it another default.
  const getSpecificRows = (schema: Schema) =>
    buildOptionRows(schema, (name) => name !== "kind").filter(
      (row) => !common.some((commonRow) => isDeepStrictEqual(commonRow, row)),
    );
  return [
    renderTable(
      ["Kind", "Runs on", "Passes when"],
      kinds.map(({ name, runs_on, summary }) => [
        `[${formatCode(name)}](#${name})`,
        LOCATIONS[runs_on],
        summary.en,
      ]),
    ),
    "Every kind has these options and reasons.",
    renderOptionsTable("Option", common),
    renderReasonsTable(COMMON_REASONS),
    ...kinds.flatMap((kind) => [
      `### ${kind.name}`,
      kind.summary.en,
      renderOptionsTable("Option", getSpecificRows(kind.options)),
      renderReasonsTable(getCheckKind({ kind: kind.name }).reasons),
    ]),
  ].join("\n\n");
}
