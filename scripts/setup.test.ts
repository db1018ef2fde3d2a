import { rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createSuiteDirectory } from "../server/testing/suite-directory.ts";
import { isBuilt, isInstalled } from "./setup.js";

const { directory, write } = createSuiteDirectory();

test("an install is needed until the installed versions match the lock file", () => {
  const writeLockFile = (path, packages) => write(path, JSON.stringify({ packages }));
  writeLockFile("package-lock.json", {
    "": {},
    a: { version: "2" },
    "for-mac": { version: "1", optional: true },
  });
  expect(isInstalled(directory)).toBe(false);
  writeLockFile("node_modules/.package-lock.json", { a: { version: "1" } });
  expect(isInstalled(directory)).toBe(false);
  writeLockFile("node_modules/.package-lock.json", { a: { version: "2" } });
  expect(isInstalled(directory)).toBe(true);
});

test("a build is needed after a partial build, and after a source is changed or deleted", () => {
  const setModifiedTime = (seconds, ...paths) => {
    for (const path of paths) utimesSync(join(directory, path), seconds, seconds);
  };
  const sources = ["package-lock.json", "server/queue/claim.ts", "server/queue", "server"];
  write("package-lock.json", "{}");
  write("server/queue/claim.ts", "");
  setModifiedTime(1, ...sources);
  write("dist/ipvet.js", "");
  expect(isBuilt(directory)).toBe(false);
  write("dist/web/index.html", "");
  setModifiedTime(2, "dist/ipvet.js", "dist/web/index.html");
  expect(isBuilt(directory)).toBe(true);

  setModifiedTime(3, "server/queue/claim.ts");
  expect(isBuilt(directory)).toBe(false);
  setModifiedTime(1, ...sources);
  rmSync(join(directory, "server/queue/claim.ts"));
  expect(isBuilt(directory)).toBe(false);
});
