import { fileURLToPath } from "node:url";

/** Resolves `path` against the package root. This module is one directory deep, both as source and in dist/. */
export const resolvePackagePath = (path: string): string =>
  fileURLToPath(new URL(`../${path}`, import.meta.url));
