import { z } from "zod";
import { type Check, checkSchema, getCheckKind } from "./checks/index.ts";
import type { RunsOn } from "./checks/kind.ts";
import { createLineSchema, name } from "./contracts/common.ts";
import { DEFAULT_PROFILE } from "./contracts/limits.ts";
import { AppError } from "./errors.ts";
import { parseYamlObject } from "./yaml.ts";

export { type Check, checkSchema };

const MAX_CHECKS = 50;
const MAX_PROFILE_CHARACTERS = 1_000_000;

export const profileSchema = z.strictObject({
  name,
  description: createLineSchema(500).optional(),
  checks: z
    .array(checkSchema, { error: "must be a list of checks" })
    .max(MAX_CHECKS, { error: `must contain at most ${MAX_CHECKS} checks`, abort: true })
    .superRefine((checks, context) => {
      checks.forEach(({ id }, index) => {
        if (checks.findIndex((other) => other.id === id) < index)
          context.addIssue({ code: "custom", path: [index, "id"], message: `duplicate check id ${id}` });
      });
    }),
});
export type Profile = z.infer<typeof profileSchema>;

const inboundCheck = { id: "reachable", kind: "inbound_tcp" };

export const builtInProfiles: Profile[] = [
  { name: "self-check", description: "Traffic leaves by the address. No other check.", checks: [] },
  {
    name: DEFAULT_PROFILE,
    description: "Traffic leaves by the address, and every site reaches it.",
    checks: [inboundCheck],
  },
  {
    name: "mail",
    description: "As general, and the address has a reverse name that resolves back to it.",
    checks: [inboundCheck, { id: "reverse", kind: "ptr" }],
  },
].map((profile) => profileSchema.parse(profile));

export const getCheckLocation = (check: Pick<Check, "kind">): RunsOn => getCheckKind(check).runsOn;

export const needsSites = ({ checks }: Pick<Profile, "checks">): boolean =>
  checks.some((check) => getCheckLocation(check) === "site" && check.level === "required");

/** Masks access keys for display, logs and exports. */
export const maskProfile = (profile: Profile): Profile => ({
  ...profile,
  checks: profile.checks.map((check) => getCheckKind(check).mask?.(check) ?? check),
});

/** Restores the stored keys in a profile that was read masked, then edited. */
export function restoreSecrets(edited: Profile, stored: Profile | null | undefined): Profile {
  const checks = edited.checks.map((check, index) => {
    const storedCheck = stored?.checks.find(({ id, kind }) => id === check.id && kind === check.kind);
    return getCheckKind(check).unmask?.(check, storedCheck, `checks.${index}`) ?? check;
  });
  return { ...edited, checks };
}

/** Reads YAML or JSON. */
export function parseProfile(text: string): Profile {
  if (text.length > MAX_PROFILE_CHARACTERS) throw new AppError("too_large", "A profile may be at most 1 MB.");
  return parseYamlObject(text, profileSchema, "profile", "`name` and `checks`");
}

export const hasServerChecks = ({ checks }: Profile): boolean =>
  checks.some((check) => getCheckLocation(check) === "server");

/** A profile with no check at all still has the self-check. */
export const needsValidator = ({ checks }: Profile): boolean =>
  checks.length === 0 || checks.some((check) => getCheckLocation(check) !== "server");
