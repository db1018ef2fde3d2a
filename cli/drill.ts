import type { DrillResult } from "../lab/drill/run-drill.ts";
import { createIntegerParser, EXIT } from "../shared/command-line.ts";
import { DEFAULT_SETTINGS } from "../shared/contracts/settings.ts";
import { createCliCommand } from "./command.ts";
import { parseDocument } from "./files.ts";
import { type Block, print, printMessage } from "./output.ts";

type NumberedResult = DrillResult & { number: number };

const DRILL_COUNT = 10;

const formatMinutes = (seconds: number) =>
  `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

const formatResult = (result: NumberedResult, isFirst: boolean): Block[] => [
  `${isFirst ? "" : "\n"}${result.number}. ${result.title}: ${result.verdict.replace("_", " ")}`,
  result.why_not_played,
  result.timeline.map(({ seconds, source, text }) => [formatMinutes(seconds).padStart(7), source, text]),
  result.expectations.map(({ what, met }) => ["", met ? "pass" : "fail", what]),
];

export const drill = createCliCommand(
  "drill <policy-file>",
  "Run a healing policy against a simulated cloud and show what it does. It needs no server, and exits 1 if a drill fails.",
  ["drill policy.yaml", "drill policy.yaml --only 3 --json"],
)
  .option("--only <number>", `run one of the ${DRILL_COUNT} drills`, createIntegerParser(1, DRILL_COUNT))
  .option("--json", "print one JSON value")
  .action(async (file: string, flags: { only?: number; json?: boolean }) => {
    const { parsePolicy } = await import("../shared/healing-policy.ts");
    const policy = await parseDocument(file, parsePolicy);
    const [{ DRILLS }, { runDrill }, { getPolicyWarnings }] = await Promise.all([
      import("../lab/drill/drills.ts"),
      import("../lab/drill/run-drill.ts"),
      import("../server/healing/views.ts"),
    ]);
    if (policy.mode !== "enforce")
      printMessage(`The policy's mode is ${policy.mode}; the drills run it as enforce.`);
    for (const { en } of getPolicyWarnings({ ...policy, mode: "enforce" }, DEFAULT_SETTINGS))
      printMessage(`warning, for the default settings: ${en}`);

    const drills: NumberedResult[] = [];
    for (const [index, definition] of DRILLS.entries()) {
      if (flags.only && flags.only !== index + 1) continue;
      const result = { number: index + 1, ...(await runDrill(definition, policy)) };
      drills.push(result);
      if (!flags.json) print(flags, result, ...formatResult(result, drills.length === 1));
    }

    const countVerdicts = (verdict: DrillResult["verdict"]) =>
      drills.filter((result) => result.verdict === verdict).length;
    if (countVerdicts("failed") > 0) process.exitCode = EXIT.addressFailed;
    print(flags, { policy, drills });
    printMessage(
      `${countVerdicts("passed")} passed, ${countVerdicts("failed")} failed, ${countVerdicts("not_played")} not played.`,
    );
  });
