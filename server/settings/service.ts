import { isDeepStrictEqual } from "node:util";
import type { Settings } from "../../shared/contracts/settings.ts";
import { redactEchoUrl } from "../../shared/echo.ts";
import type { Tx } from "../state/transaction.ts";

const getKeys = (settings: Partial<Settings>) => Object.keys(settings) as (keyof Settings)[];

const pickSettings = (settings: Partial<Settings>, keys: (keyof Settings)[]): Partial<Settings> =>
  Object.fromEntries(keys.map((key) => [key, settings[key]]));

/** Strips the query from each echo URL, because it may contain an access key. */
export const maskEchoKeys = <Subset extends Partial<Settings>>(settings: Subset): Subset =>
  settings.echo_urls ? { ...settings, echo_urls: settings.echo_urls.map(redactEchoUrl) } : settings;

const getChangedKeys = (tx: Tx, requested: Partial<Settings>) =>
  getKeys(requested).filter(
    (key) => requested[key] !== undefined && !isDeepStrictEqual(requested[key], tx.settings.current[key]),
  );

export function updateSettings(tx: Tx, actor: string, requested: Partial<Settings>): Settings {
  const previous = tx.settings.current;
  const keys = getChangedKeys(tx, requested);
  if (keys.length === 0) return previous;
  const patch = pickSettings(requested, keys);
  const payload = { from: maskEchoKeys(pickSettings(previous, keys)), to: maskEchoKeys(patch) };
  tx.emitEvent("settings_changed", { actor }, payload);
  return tx.settings.update(patch);
}

/** The configuration file provides only initial values. Returns the keys whose stored value overrides it. */
export async function applyInitialSettings(tx: Tx, requested: Partial<Settings>): Promise<string[]> {
  // A value written by a migration is a default, which the file may override.
  const isFirstStart = tx.system.current.epoch === 0;
  const storedKeys = isFirstStart ? [] : (await (await tx.read()).setting.findMany()).map(({ key }) => key);
  const unsetKeys = getKeys(requested).filter((key) => !storedKeys.includes(key));
  updateSettings(tx, "configuration file", pickSettings(requested, unsetKeys));
  return getChangedKeys(tx, requested);
}
