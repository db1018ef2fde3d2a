import { Option } from "commander";
import { EXIT } from "../shared/command-line.ts";
import type { DoctorLine } from "../shared/contracts/doctor.ts";
import { connect } from "./api.ts";
import { createApiCommand, type Flags } from "./command.ts";
import { print, printMessage } from "./output.ts";

/** Merges diagnostics that differ only in `subject`. */
function mergeBySubject(lines: DoctorLine[]): DoctorLine[] {
  const merged = new Map<string, DoctorLine>();
  for (const line of lines) {
    const key = JSON.stringify({ ...line, subject: null });
    const existing = merged.get(key);
    merged.set(key, existing ? { ...line, subject: `${existing.subject}, ${line.subject}` } : line);
  }
  return [...merged.values()];
}

export const doctor = createApiCommand(
  "doctor",
  "Check the configuration, and print what to fix. It changes nothing, and exits 1 on a red line.",
  ["doctor", "doctor --json | jq '.lines[] | select(.level == \"red\")'"],
)
  .addOption(
    new Option("--language <code>", "the language of the diagnostics").choices(["en", "ru"]).default("en"),
  )
  .action(async (flags: Flags & { language: "en" | "ru" }) => {
    const report = await connect(flags).doctor.run.query();
    const merged = mergeBySubject(report.lines);
    const rows = merged.flatMap(({ level, area, subject, finding, remedy }) => [
      [level, area, `${subject ? `${subject}: ` : ""}${finding[flags.language]}`],
      ...(remedy ? [["", "", `→ ${remedy[flags.language]}`]] : []),
    ]);
    if (report.level === "red") process.exitCode = EXIT.addressFailed;
    print(flags, report, rows);
    const formatLevelCount = (level: string) =>
      `${merged.filter((line) => line.level === level).length} ${level}`;
    printMessage(`\n${["red", "yellow", "green"].map(formatLevelCount).join(", ")}.`);
  });
