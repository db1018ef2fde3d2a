/** `ipvet doctor`: read-only diagnostics of the installation, with suggested fixes. */

import { maskKey } from "../../shared/checks/dnsbl.ts";
import { type CheckContext, getCheckKind, runCheck } from "../../shared/checks/index.ts";
import { getUrlTraffic } from "../../shared/checks/kind.ts";
import { formatIsoTime, systemClock, withDeadline } from "../../shared/clock.ts";
import { type DoctorLine, type DoctorReport, doctorLevel } from "../../shared/contracts/doctor.ts";
import { DEFAULT_PROFILE } from "../../shared/contracts/limits.ts";
import { createDoctorLineFactory } from "../../shared/diagnostics.ts";
import { queryEcho, redactEchoUrl } from "../../shared/echo.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import { type Check, getCheckLocation, type Profile } from "../../shared/profile.ts";
import type { Context } from "../context.ts";
import type { Db } from "../db/dialect.ts";
import { toRegistryId } from "../db/registry-id.ts";
import { getAllProfiles } from "../profiles/service.ts";
import {
  type Diagnosis,
  INTERACTIVE,
  type PresentAddress,
  type RequiredTraffic,
} from "../providers/provider.ts";
import { getCurrentHold } from "../scheduler/suspected-outages.ts";
import type { HealingState } from "../state/healing-tables.ts";
import * as fleet from "./validators.ts";

const TIMEOUT_MS = 45_000;
const ECHO_TIMEOUT_MS = 5000;
/** Listed in every DNSBL (RFC 5782), so querying it discloses none of the operator's addresses. */
const DNSBL_TEST_ADDRESS = "127.0.0.2";

const NO_PROVIDER: Diagnosis = {
  lines: [createDoctorLineFactory("cloud")("no_cloud")],
  addresses: null,
  isComplete: false,
};

const { compare } = new Intl.Collator("en", { numeric: true });
const compareById = (a: { id: string }, b: { id: string }) => compare(a.id, b.id);

async function diagnoseEchoes(urls: string[], signal: AbortSignal): Promise<DoctorLine[]> {
  if (urls.length === 0) return [createDoctorLineFactory("echo")("no_echo")];
  const responses = await Promise.allSettled(
    urls.map((url) => queryEcho(url, { timeoutMs: ECHO_TIMEOUT_MS, signal })),
  );
  const isAnyEchoUp = responses.some(({ status }) => status === "fulfilled");
  return responses.map((response, index) => {
    const name = redactEchoUrl(urls[index] ?? "");
    const createLine = createDoctorLineFactory("echo", name);
    if (response.status === "fulfilled") return createLine("echo_ok", { seen_address: response.value });
    const error = toErrorMessage(response.reason).replace(`${name}: `, "");
    return createLine("echo_down", { error }, { mild: isAnyEchoUp });
  });
}

/** Diagnoses the DNS zone or file that a server-side check depends on. */
async function diagnoseSource(profile: string, check: Check, context: CheckContext): Promise<DoctorLine[]> {
  if (check.kind !== "dnsbl" && !("file" in check)) return [];
  const createLine = createDoctorLineFactory("profile", `${profile}/${check.id}`);
  const {
    status,
    reason: code,
    evidence,
  } = await runCheck(check, { ...context, address: DNSBL_TEST_ADDRESS });
  const reason = String(evidence?.file_refused ?? code);
  if (check.kind === "dnsbl") {
    const { zone } = maskKey(check);
    if (status !== "unknown") return [createLine("zone_ok", { zone })];
    return [createLine("zone_unusable", { zone, reason: String(code) })];
  }
  const { file } = check;
  const isUsable = status !== "unknown" || code === "geo_not_found";
  return [isUsable ? createLine("file_ok", { file }) : createLine("file_unusable", { file, reason })];
}

async function diagnoseControl(
  db: Db,
  addresses: PresentAddress[],
  isUnderTest: fleet.IsUnderTest,
  address: string,
): Promise<DoctorLine> {
  const createLine = createDoctorLineFactory("control", address);
  const cloudAddress = addresses.find((observed) => observed.address === address);
  if (!cloudAddress) return createLine("control_not_in_cloud");
  if (cloudAddress.state !== "free" && !(await isUnderTest(cloudAddress)))
    return createLine("control_in_use");
  const entry = await db.registryEntry.findUnique({ where: { registry_id: toRegistryId(address) } });
  return entry?.result === "fail"
    ? createLine("control_unfit", { reason: entry.reason ?? "" })
    : createLine("control_ok");
}

/** Reports the credential error found by the audit; only a warning in `observe` mode. */
function diagnoseHealer({ approved, healer_error: error }: HealingState): DoctorLine[] {
  if (!approved || !error || approved.policy.mode === "off") return [];
  const { cloud = "", mode } = approved.policy;
  const createLine = createDoctorLineFactory("healing");
  return [createLine("healer_unusable", { cloud, error }, { mild: mode === "observe" })];
}

function getTraffic({ name, checks }: Profile, isInUse: boolean, hasSites: boolean): RequiredTraffic[] {
  return checks.flatMap((check) => {
    const traffic = getCheckKind(check).getTraffic(check);
    if (!traffic || (getCheckLocation(check) === "site" && !hasSites)) return [];
    const isCritical = isInUse && check.level === "required";
    return { ...traffic, requiredBy: `${name}/${check.id}`, isCritical };
  });
}

async function collectDiagnostics(context: Context, signal: AbortSignal): Promise<DoctorLine[]> {
  const { db, writer, network } = context;
  const { settings, validators, sites, activeProfiles, hold, healing, profiles } = await writer.run((tx) => ({
    settings: tx.settings.current,
    validators: tx.validators.getAll().map((validator) => fleet.toValidatorSnapshot(tx, validator)),
    sites: tx.probers.getAll(),
    activeProfiles: tx.runs.getAll().map(({ profile }) => profile),
    hold: getCurrentHold(tx),
    healing: tx.healing.current,
    profiles: getAllProfiles(tx),
  }));
  const requirements = [
    ...settings.echo_urls.map(getEchoTraffic),
    ...activeProfiles.flatMap((profile) => getTraffic(profile, true, sites.length > 0)),
    ...profiles.flatMap((profile) => getTraffic(profile, profile.name === DEFAULT_PROFILE, sites.length > 0)),
  ];

  const listedAt = context.clock.now();
  const isUnderTest: fleet.IsUnderTest = async ({ address, slot }) => {
    if (!slot) return false;
    const openDuringListing = [{ closed_at: null }, { closed_at: { gte: listedAt } }];
    const where = { registry_id: toRegistryId(address), ...slot, OR: openDuringListing };
    return (await db.attempt.count({ where })) > 0;
  };
  const options = { signal, ...INTERACTIVE };
  const [diagnosis, echoes, ...sources] = await Promise.all([
    context.provider?.diagnose(validators.map(fleet.toDiagnosedValidator), requirements, options) ??
      NO_PROVIDER,
    diagnoseEchoes(settings.echo_urls, signal),
    ...profiles.flatMap(({ name, checks }) =>
      checks.map((check) => diagnoseSource(name, check, { network, signal })),
    ),
  ]);

  const lines = diagnosis.lines.filter(({ area }) => area === "cloud");
  if (validators.length === 0) lines.push(createDoctorLineFactory("validator")("no_validators"));
  for (const validator of validators.sort(compareById))
    lines.push(...(await fleet.diagnoseValidator(validator, diagnosis, isUnderTest)));
  lines.push(...echoes);
  if (sites.length === 0) lines.push(createDoctorLineFactory("site")("no_sites"));
  for (const site of sites.sort(compareById)) {
    const createLine = createDoctorLineFactory("site", site.id);
    lines.push(fleet.diagnoseAvailability(createLine, site) ?? createLine("agent_ok"));
  }
  lines.push(...sources.flat());
  if (settings.control_addresses.length === 0) lines.push(createDoctorLineFactory("control")("no_control"));
  if (diagnosis.addresses)
    for (const address of settings.control_addresses)
      lines.push(await diagnoseControl(db, diagnosis.addresses, isUnderTest, address));
  if (hold) {
    const values = { since: formatIsoTime(hold.since), reason: hold.kind, detail: hold.detail };
    lines.push(createDoctorLineFactory("queue")("queue_on_hold", values));
  }
  return [...lines, ...diagnoseHealer(healing)];
}

export async function diagnoseInstallation(context: Context, signal?: AbortSignal): Promise<DoctorReport> {
  const checked_at = formatIsoTime(context.clock.now());
  const lines = await withDeadline(systemClock, TIMEOUT_MS, signal, (deadlineSignal) =>
    collectDiagnostics(context, deadlineSignal),
  );
  const level =
    doctorLevel.options.findLast((candidate) => lines.some(({ level }) => level === candidate)) ?? "green";
  return { checked_at, level, lines };
}

export const getEchoTraffic = (url: string): RequiredTraffic => ({
  ...getUrlTraffic(url),
  requiredBy: redactEchoUrl(url),
  isCritical: true,
});
