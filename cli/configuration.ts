/** Settings and profiles. */
import { DEFAULT_SETTINGS, type Settings, settingsSchema } from "../shared/contracts/settings.ts";
import { AppError } from "../shared/errors.ts";
import { connect, fetchAllPages } from "./api.ts";
import { createApiCommand, createGroup, type Flags, validateInput } from "./command.ts";
import { parseDocument } from "./files.ts";
import { createTable, print, printOutcome } from "./output.ts";
import { confirm, createYesOption, type YesFlag } from "./prompt.ts";

const SETTING_NAMES = settingsSchema.keyof().options;

const toSettingRows = (values: Settings, names = SETTING_NAMES) =>
  names.map((name) => [name, [values[name]].flat().join(",") || null]);

const formatSettingHelp = (name: keyof Settings) =>
  `  ${name.padEnd(28)}${settingsSchema.shape[name].description}`;

function readAssignment(text: string): [keyof Settings, unknown] {
  const [, input, value = ""] = /^([^=]*)=(.*)$/s.exec(text) ?? [];
  const name = SETTING_NAMES.find((known) => known === input);
  if (!name) {
    const problem = input ? `There is no setting ${input}` : `${text} must be NAME=VALUE`;
    throw new AppError("invalid_input", `${problem}. The settings are: ${SETTING_NAMES.join(", ")}.`);
  }
  if (Array.isArray(DEFAULT_SETTINGS[name])) return [name, value.split(/[\s,]+/).filter(Boolean)];
  return [name, /^\d+$/.test(value) ? Number(value) : value];
}

const showSettings = createApiCommand("show", "Show the settings.", ["settings show --json"]).action(
  async (flags: Flags) => {
    const values = await connect(flags).settings.get.query();
    print(flags, values, toSettingRows(values));
  },
);

const updateSettings = createApiCommand(
  "set <name=value...>",
  "Change settings, with no restart. A list has commas between its items and replaces the old one. If any value is invalid, nothing is saved.",
  [
    "settings set max_retries=5 fip_settle_seconds=2",
    "settings set echo_urls=http://198.51.100.7:8081/",
    "settings set control_addresses=",
  ],
)
  .addHelpText("after", `\nSettings:\n${SETTING_NAMES.map(formatSettingHelp).join("\n")}`)
  .action(async (assignments: string[], flags: Flags) => {
    const changes = assignments.map(readAssignment);
    const names = changes.map(([name]) => name);
    const duplicate = names.find((name, index) => names.indexOf(name) < index);
    if (duplicate) throw new AppError("invalid_input", `${duplicate} is given twice. A list takes commas.`);
    const data = validateInput(settingsSchema.partial(), Object.fromEntries(changes));
    const values = await connect(flags).settings.update.mutate(data);
    print(flags, values, toSettingRows(values, names));
  });

export const settings = createGroup(
  "settings",
  "Show and change the settings.",
  ["settings", "settings set self_check_max_attempts=7"],
  [showSettings, updateSettings],
);

export async function readProfile(path: string) {
  const { parseProfile } = await import("../shared/profile.ts");
  return parseDocument(path, parseProfile);
}

const listProfiles = createApiCommand("list", "List profiles.", ["profile list"]).action(
  async (flags: Flags) => {
    const api = connect(flags);
    const profiles = await fetchAllPages((paging) => api.profiles.list.query(paging));
    const rows = createTable("PROFILE ORIGIN CHECKS DESCRIPTION", profiles, (row) => [
      row.name,
      row.built_in ? "built in" : "stored",
      row.checks.length,
      row.description,
    ]);
    print(flags, profiles, rows);
  },
);

const showProfile = createApiCommand("show <name>", "Print a profile as YAML, with its access keys masked.", [
  "profile show mail > mail.yaml",
]).action(async (name: string, flags: Flags) => {
  const stored = await connect(flags).profiles.get.query({ name });
  print(flags, stored, (await import("yaml")).stringify(stored).trimEnd());
});

const putProfile = createApiCommand(
  "put <file>",
  "Store a profile from YAML or JSON, under the name in it. Runs that have begun keep their copy.",
  ["profile put mail.yaml"],
).action(async (file: string, flags: Flags) => {
  const input = await readProfile(file);
  const stored = await connect(flags).profiles.put.mutate(input);
  printOutcome(flags, stored, `The profile ${input.name} is stored.`);
});

const removeProfile = createApiCommand("remove <name>", "Remove a stored profile.", [
  "profile remove trial --yes",
])
  .addOption(createYesOption())
  .action(async (name: string, flags: Flags & YesFlag) => {
    const api = connect(flags);
    await api.profiles.get.query({ name });
    await confirm(flags, `This removes the profile ${name}.`);
    printOutcome(flags, await api.profiles.remove.mutate({ name }), `The profile ${name} is removed.`);
  });

export const profile = createGroup(
  "profile",
  "List, show, store and remove profiles.",
  ["profile", "profile show mail > mail.yaml", "profile put mail.yaml"],
  [listProfiles, showProfile, putProfile, removeProfile],
);
