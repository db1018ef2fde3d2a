/** A self-contained HTML report of a run, with no scripts or external resources. */
import { getCheckKind } from "../../shared/checks/index.ts";
import type { CheckResult } from "../../shared/contracts/check-result.ts";
import { needsValidator } from "../../shared/profile.ts";
import { describeCaveat, formatCheckLabel } from "../../shared/reasons.ts";
import { escapeMarkup } from "./markup.ts";
import type { CappedList, Outcome, OutcomeCounts } from "./report-summary.ts";
import { OUTCOMES, summarizeRows } from "./report-summary.ts";
import type { ExportedRun, ExportRow, ExportSource } from "./source.ts";

const MAX_EVIDENCE_CHARACTERS = 600;
const MAX_CHECKS_SHOWN = 10;

const OUTCOME_DESCRIPTIONS: Record<Outcome, string> = {
  pass: "Every check of its profile passed",
  partial: "Fit; an advisory check did not pass",
  fail: "A required check failed, or the address could not be verified",
  inconclusive: "A required check gave no answer",
  skipped: "Not tested",
  pending: "Not finished yet",
};

const STYLE = `
body { font: 14px/1.45 system-ui, sans-serif; color: #1a1d21; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: .2rem; overflow-wrap: anywhere }
h2 { margin: 2rem 0 .5rem; font-size: 1.15rem; break-after: avoid }
p { margin: .3rem 0 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; border-bottom: 1px solid #d5d9de }
th { background: #f1f3f5 }
tr { break-inside: avoid }
td p { margin: 0 0 .2rem; overflow-wrap: anywhere }
code { font: 13px ui-monospace, monospace }
.number { text-align: right; font-variant-numeric: tabular-nums }
.quiet { color: #565e67 }
.prefixes { columns: 11rem; list-style: none; padding: 0 }
.pass { color: #1b6e2d } .partial { color: #0b6478 } .fail { color: #b3201b } .inconclusive { color: #855400 }
@media screen and (max-width: 40rem) { table { display: block; overflow-x: auto } }
@page { margin: 15mm }
@media print { body { margin: 0; max-width: none; font-size: 10pt } code { font-size: 9pt } }
`;

/** Already escaped markup. `html` escapes every other value. */
class Markup {
  constructor(readonly text: string) {}
}
type Content = Markup | string | number | Content[];

function render(content: Content): string {
  if (Array.isArray(content)) return content.map(render).join("");
  if (content instanceof Markup) return content.text;
  return typeof content === "number" ? content.toLocaleString("en") : escapeMarkup(content);
}

const html = (parts: TemplateStringsArray, ...values: Content[]): Markup =>
  new Markup(String.raw({ raw: parts }, ...values.map(render)));

const renderCode = (text: string) => html`<code>${text}</code>`;
const renderBadge = (outcome: string) => html`<b class="${outcome}">${outcome}</b>`;
const formatUtc = (time: Date | string | number) =>
  `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
const sumCounts = (counts: OutcomeCounts) => OUTCOMES.reduce((total, outcome) => total + counts[outcome], 0);

function renderTable(headers: string[], rows: Content[][]): Markup {
  const getAlignment = (index: number) => (typeof rows[0]?.[index] === "number" ? html` class="number"` : "");
  const head = headers.map((header, index) => html`<th${getAlignment(index)}>${header}</th>`);
  const body = rows.map(
    (cells) => html`<tr>${cells.map((cell, index) => html`<td${getAlignment(index)}>${cell}</td>`)}</tr>\n`,
  );
  return rows.length > 0
    ? html`<table><thead><tr>${head}</tr></thead><tbody>\n${body}</tbody></table>`
    : html`<p>None.</p>`;
}

const renderTruncationNote = ({ items, total }: CappedList<unknown>, format: string): Content =>
  total > items.length
    ? html`<p class="quiet">Only the first ${items.length} of ${total} are shown. The ${format} export has them all.</p>`
    : "";

function renderCheckEvidence(check: CheckResult): Markup {
  const evidence = Object.entries(check.evidence)
    .map(([key, value]) => `${key}: ${JSON.stringify(value)}`)
    .join(", ");
  const isTooLong = evidence.length > MAX_EVIDENCE_CHARACTERS;
  const truncated = isTooLong ? `${evidence.slice(0, MAX_EVIDENCE_CHARACTERS)}… (cut)` : evidence;
  return html`<p>${formatCheckLabel(check)} (${check.kind}, ${check.level}): ${renderBadge(check.status)}, ${renderCode(check.reason)}<br><code class="quiet">${truncated}</code></p>`;
}

function renderRowEvidence(row: ExportRow): Content {
  const { explanation, self_check_failed_on: validators, checks, finished_at } = row;
  const notPassed = checks.filter(({ status }) => status !== "pass");
  const omittedCount = notPassed.length - MAX_CHECKS_SHOWN;
  return [
    html`<p>${explanation} <span class="quiet">${finished_at ? formatUtc(finished_at) : ""}</span></p>`,
    validators.length > 0 ? html`<p>Self-check failed on: ${validators.join(", ")}</p>` : "",
    notPassed.slice(0, MAX_CHECKS_SHOWN).map(renderCheckEvidence),
    omittedCount > 0 ? html`<p class="quiet">${omittedCount} more checks did not pass.</p>` : "",
  ];
}

function renderEvidenceTable(addresses: CappedList<ExportRow>): Content {
  const rows = addresses.items.map((row) => [
    renderCode(row.address),
    renderBadge(row.result ?? ""),
    renderRowEvidence(row),
  ]);
  return [renderTruncationNote(addresses, "JSON"), renderTable(["Address", "Result", "Evidence"], rows)];
}

const describeRun = ({ created_at, finished_at }: ExportedRun): string =>
  `Started ${formatUtc(created_at)}, ${finished_at ? `finished ${formatUtc(finished_at)}` : "not finished"}. `;

/** Lists the profile's checks, for a reader who has no access to the profile. */
function renderChecks({ profile }: ExportedRun): Markup {
  const rows = profile.checks.map((check) => [check.id, check.level, getCheckKind(check).summary.en]);
  if (needsValidator(profile)) rows.unshift(["self-check", "required", "Traffic leaves by the address."]);
  return html`<h2>What was checked: profile ${profile.name}</h2>\n${renderTable(["Check", "Level", "Passes when"], rows)}${needsValidator(profile) ? "" : html`<p>The addresses were not attached, nor looked up in the cloud.</p>`}`;
}

export async function* renderHtmlReport(source: ExportSource): AsyncGenerator<string> {
  const { title, generatedAt, run, caveats, rows } = source;
  const { totals, reasons, blocks, passingPrefixes, partial, failing } = await summarizeRows(rows);
  const excludedCount = caveats.reduce((total, { count, left_out }) => total + (left_out ? count : 0), 0);
  const unfinished = caveats.find(({ kind }) => kind === "unfinished")?.count;
  const outcomes = OUTCOMES.filter((outcome) => totals[outcome] > 0);
  const byResult = outcomes.map((outcome) => [
    renderBadge(outcome),
    totals[outcome],
    OUTCOME_DESCRIPTIONS[outcome],
  ]);
  if (excludedCount > 0)
    byResult.push([html`<b>left out</b>`, excludedCount, "Passed, but not to be given out: see above"]);
  const byReason = reasons.map(({ outcome, reason, count, example }) => [
    renderCode(reason),
    renderBadge(outcome),
    count,
    html`<p>${renderCode(example.address)}: ${example.explanation}</p>`,
  ]);
  const byBlock = blocks.items.map(({ block, counts }) => [
    renderCode(block),
    sumCounts(counts),
    ...outcomes.map((outcome) => counts[outcome]),
  ]);

  yield html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${new Markup(STYLE)}</style>
</head>
<body>
<h1>${title}</h1>
<p class="quiet">${run ? describeRun(run) : ""}Written by ipvet on ${formatUtc(generatedAt)}.</p>
<p><b>Fit to use: ${totals.pass + totals.partial} of ${sumCounts(totals) + excludedCount}${unfinished ? html` so far, with ${unfinished} to come` : ""}.</b></p>
${caveats.map((caveat) => html`<p><b>${caveat.left_out ? "Left out" : "Note"}.</b> ${describeCaveat(caveat, String)}</p>`)}
${run ? renderChecks(run) : ""}
<h2>By result</h2>
${renderTable(["Result", "Addresses", "Meaning"], byResult)}
<h2>By reason</h2>
${renderTable(["Reason", "Result", "Addresses", "Example"], byReason)}
<h2>By /24</h2>
${excludedCount > 0 ? html`<p class="quiet">Without the ${excludedCount} that are left out.</p>` : ""}
${renderTruncationNote(blocks, "CSV")}${renderTable(["Block", "Addresses", ...outcomes], byBlock)}
<h2>Fit prefixes</h2>
<p>${passingPrefixes.total > 0 ? "These cover exactly the addresses that are counted as fit to use." : "None."}</p>
${renderTruncationNote(passingPrefixes, "prefixes")}<ul class="prefixes">${passingPrefixes.items.map((prefix) => html`<li>${renderCode(prefix)}</li>`)}</ul>
<h2>Failed and inconclusive addresses</h2>
${renderEvidenceTable(failing)}
${partial.total > 0 ? html`<h2>Partial addresses</h2>\n${renderEvidenceTable(partial)}` : ""}
</body>
</html>
`.text;
}
