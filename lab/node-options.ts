import { readFileSync } from "node:fs";
import { resolvePackagePath } from "../shared/paths.ts";

/** Returns the heap limits that a systemd unit sets, so that memory is measured as deployed. */
export function readUnitNodeOptions(unitName: "ipvet" | "ipvet-validator"): string | undefined {
  const unit = readFileSync(resolvePackagePath(`deploy/systemd/${unitName}.service`), "utf8");
  return /^Environment="NODE_OPTIONS=(.*)"$/m.exec(unit)?.[1];
}
