import { AppError } from "../../shared/errors.ts";
import {
  builtInProfiles,
  maskProfile,
  type Profile,
  profileSchema,
  restoreSecrets,
} from "../../shared/profile.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Tx } from "../state/transaction.ts";

const findBuiltInProfile = (name: string) => builtInProfiles.find((profile) => profile.name === name);

/** Includes secrets. A stored profile overrides the built-in one of the same name. */
export function findProfile(state: LiveState, name: string): Profile | undefined {
  const stored = state.profiles.get(name);
  // Parsed again because PostgreSQL reorders a JSON object's keys.
  return stored ? profileSchema.parse(stored.body) : findBuiltInProfile(name);
}

/** Includes secrets. */
export function getAllProfiles(state: LiveState): Profile[] {
  const stored = state.profiles.getAll().map(({ name }) => name);
  const visible = builtInProfiles.filter(({ name }) => !stored.includes(name));
  return [...visible, ...stored.sort().flatMap((name) => findProfile(state, name) ?? [])];
}

export const listProfiles = (state: LiveState) =>
  getAllProfiles(state).map((profile) => ({
    ...maskProfile(profile),
    built_in: builtInProfiles.includes(profile),
  }));

export function requireProfile(state: LiveState, name: string, code: "not_found" | "invalid_input"): Profile {
  const profile = findProfile(state, name);
  if (profile) return profile;
  const names = getAllProfiles(state).map((candidate) => candidate.name);
  throw new AppError(code, `There is no profile ${name}. Available profiles: ${names.join(", ")}.`);
}

export function putProfile(tx: Tx, actor: string, input: Profile): Profile {
  const { name } = input;
  const body = restoreSecrets(input, findProfile(tx, name));
  tx.profiles.put({ name, body });
  const masked = maskProfile(body);
  tx.emitEvent("profile_saved", { actor }, masked);
  return masked;
}

/** Runs keep their own copy. */
export function removeProfile(tx: Tx, actor: string, name: string): void {
  requireProfile(tx, name, "not_found");
  const stored = tx.profiles.get(name);
  if (!stored) throw new AppError("conflict", `Profile ${name} is built in and cannot be removed.`);
  tx.profiles.delete(stored);
  tx.emitEvent("profile_removed", { actor }, { name });
}
