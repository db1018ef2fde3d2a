import { readFileSync } from "node:fs";

/** Returns the fenced code blocks of `page` that are in `language`. */
export const readExamples = (page, language) =>
  [...readFileSync(page, "utf8").matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(
    ([, text]) => text,
  );
