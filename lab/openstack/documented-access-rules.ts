import { readFileSync } from "node:fs";
import { resolvePackagePath } from "../../shared/paths.ts";

export interface AccessRule {
  service: string;
  method: string;
  path: string;
}

/** Returns the access rules that docs/OPENSTACK.md shows under `heading`. */
export function readDocumentedAccessRules(heading: "For the server" | "For the healer"): AccessRule[] {
  const section = readFileSync(resolvePackagePath("docs/OPENSTACK.md"), "utf8").split(`### ${heading}`)[1];
  const json = section?.match(/```json(.*?)```/s)?.[1];
  if (!json) throw new Error(`docs/OPENSTACK.md has no JSON block under "${heading}".`);
  return JSON.parse(json);
}
