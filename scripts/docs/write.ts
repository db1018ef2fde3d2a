/** `npm run docs` */
import { readFileSync, writeFileSync } from "node:fs";
import { PAGES, regenerateSections } from "./sections.ts";

for (const file of PAGES) {
  const page = readFileSync(file, "utf8");
  const current = regenerateSections(page);
  if (current !== page) writeFileSync(file, current);
}
