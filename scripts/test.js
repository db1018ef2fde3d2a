/** `npm test`: installs what is missing, then runs every test that needs no more than Node, a browser and two small programs. */
import { existsSync } from "node:fs";
import { commandSucceeds, exitWithError, installAndBuild, printStep, runCommand } from "./setup.js";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
/** Maps each required program to its Debian package. */
const PROGRAMS = { openssl: "openssl", ping: "iputils-ping" };

const isOnPath = (program) => commandSucceeds("sh", "-c", `command -v ${program}`);

/** Root needs no sudo, and `-n` prevents a password prompt. */
const sudoPrefix = process.getuid() === 0 ? [] : ["sudo", "-kn"];
const canUseApt = () => isOnPath("apt-get") && commandSucceeds(...sudoPrefix, "true");

async function installAptPackages(...packages) {
  printStep(`Installing ${packages.join(", ")}`);
  const apt = [
    ...sudoPrefix,
    "env",
    "DEBIAN_FRONTEND=noninteractive",
    "apt-get",
    "-qq",
    "-o",
    "DPkg::Lock::Timeout=600",
  ];
  await runCommand([...apt, "update"]);
  await runCommand([...apt, "install", "-y", "--no-install-recommends", ...packages]);
}

async function installPrograms() {
  const missing = Object.keys(PROGRAMS).filter((program) => !isOnPath(program));
  if (missing.length === 0) return;
  if (!canUseApt()) exitWithError(`The tests need ${missing.join(" and ")} on PATH.`);
  await installAptPackages(...missing.map((program) => PROGRAMS[program]));
}

async function installBrowser() {
  const { chromium } = await import("@playwright/test");
  if (BROWSERS.some(isOnPath) || existsSync(chromium.executablePath())) return;
  // Ubuntu's package only points to a snap.
  if (canUseApt() && commandSucceeds("grep", "-qx", "ID=debian", "/etc/os-release"))
    return installAptPackages("chromium");
  printStep("Installing Playwright's Chromium");
  await runCommand(["npx", "playwright", "install", ...(canUseApt() ? ["--with-deps"] : []), "chromium"]);
}

async function runStep(title, command) {
  printStep(title);
  await runCommand(command.split(" "), { stdout: "inherit" });
}

if (process.argv.length > 2) exitWithError("`npm test` takes no arguments. Use: npm run test:unit PATH", 2);
await installAndBuild();
await installPrograms();
await installBrowser();
await runStep("Lint and types", "npm run --silent lint");
await runStep("Unit and integration tests", "npx vitest run --project unit --project integration");
await runStep("Browser tests", "npx playwright test");
