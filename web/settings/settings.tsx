import { Button, Group, Stack, Textarea, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { settingsSchema } from "../../shared/contracts/settings.ts";
import { type Outputs, queryClient, trpc } from "../api/client.ts";
import { useHasRole } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { Page, Panel } from "../ui/layout.tsx";
import { ErrorBanner, QueryView } from "../ui/query-view.tsx";
import { Banner } from "../ui/severity.tsx";
import { showToast } from "../ui/toasts.tsx";
import { tHelp, tLabel } from "./texts.ts";

type Settings = Outputs["settings"]["get"];
type Key = keyof Settings;
type ListKey = "echo_urls" | "control_addresses";

const GROUPS = [
  ["selfCheck", ["self_check_max_attempts", "fip_settle_seconds", "self_check_timeout_seconds"]],
  ["references", ["echo_urls", "control_addresses"]],
  ["attempts", ["max_retries", "lease_seconds", "heartbeat_timeout_seconds"]],
  ["resources", ["history_retention_cycles", "cloud_max_concurrency"]],
] as const;

const isList = (key: Key): key is ListKey => key === "echo_urls" || key === "control_addresses";

/** Accepts only decimal digits; `Number` alone would also accept "", "0x10" and "1e1". */
function parseSetting(key: Key, text: string) {
  if (isList(key)) return text.split(/\s+/).filter(Boolean);
  return /^\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
}

function describeConstraint(key: Key): string {
  if (isList(key)) return t(key);
  const { minValue, maxValue } = settingsSchema.shape[key];
  return t("integerRange", { min: minValue ?? 0, max: maxValue ?? 0 });
}

function SettingsForm({ settings }: { settings: Settings }) {
  const canEdit = useHasRole("admin");
  // Send only edited fields, so that concurrent changes to other settings are not overwritten.
  const [edits, setEdits] = useState<Partial<Record<Key, string>>>({});
  const [invalidKeys, setInvalidKeys] = useState<Key[]>([]);
  const mutation = useMutation(
    trpc.settings.update.mutationOptions({
      onSuccess(saved) {
        queryClient.setQueryData(trpc.settings.get.queryKey(), saved);
        setEdits({});
        showToast(tCommon("saved"));
      },
    }),
  );

  function submitForm(event: FormEvent) {
    event.preventDefault();
    const changes = Object.entries(edits).map(([key, text]) => [key, parseSetting(key as Key, text)]);
    const { data, error } = settingsSchema.partial().safeParse(Object.fromEntries(changes));
    setInvalidKeys([...new Set(error?.issues.map(({ path }) => path[0] as Key))]);
    showToast(null);
    mutation.reset();
    if (data) mutation.mutate(data);
    else window.scrollTo({ top: 0 });
  }

  const getFieldProps = (key: Key) => ({
    name: key,
    label: tLabel(key),
    description: tHelp(key),
    readOnly: !canEdit,
    error: invalidKeys.includes(key),
    value: edits[key] ?? [settings[key]].flat().join("\n"),
    onChange: ({ target }: { target: { value: string } }) => setEdits({ ...edits, [key]: target.value }),
  });

  return (
    <form noValidate onSubmit={submitForm}>
      <Stack>
        {invalidKeys.length > 0 && (
          <Banner severity="warning" role="alert" title={t("notSaved")}>
            {invalidKeys.map((key) => (
              <p key={key}>
                {tLabel(key)}: {describeConstraint(key)}
              </p>
            ))}
          </Banner>
        )}
        <div className="columns">
          {GROUPS.map(([title, keys]) => (
            <Panel key={title} title={t(title)}>
              {keys.map((key) =>
                isList(key) ? (
                  <Textarea key={key} rows={3} className="code" spellCheck={false} {...getFieldProps(key)} />
                ) : (
                  <TextInput
                    key={key}
                    inputMode="numeric"
                    styles={{ wrapper: { maxWidth: "8rem" } }}
                    {...getFieldProps(key)}
                  />
                ),
              )}
            </Panel>
          ))}
        </div>
        <ErrorBanner error={mutation.error} />
        {canEdit && (
          <Group>
            <Button type="submit" loading={mutation.isPending}>
              {tCommon("save")}
            </Button>
          </Group>
        )}
      </Stack>
    </form>
  );
}

export function SettingsPage() {
  const query = useQuery(trpc.settings.get.queryOptions());
  return (
    <Page title={tCommon("settings")} note={t(useHasRole("admin") ? "note" : "readOnly")}>
      <QueryView query={query}>{(settings) => <SettingsForm settings={settings} />}</QueryView>
    </Page>
  );
}

const t = defineTexts({
  note: [
    "Changes apply at once and are written to the audit log.",
    "Изменения действуют сразу и попадают в журнал аудита.",
  ],
  readOnly: ["Only an admin can change these.", "Менять настройки может только администратор."],
  selfCheck: ["Self-check", "Self-check"],
  references: ["Echoes and controls", "Echo-сервисы и контроль"],
  attempts: ["Retries and leases", "Повторы и аренда"],
  resources: ["History and the cloud", "История и облако"],
  notSaved: ["Nothing was saved.", "Ничего не сохранено."],
  integerRange: [
    "enter a whole number from {{min, number}} to {{max, number}}.",
    "введите целое число от {{min, number}} до {{max, number}}.",
  ],
  echo_urls: [
    "enter up to 20 http or https URLs without a password, one on a line.",
    "введите до 20 URL (http или https) без пароля, по одному в строке.",
  ],
  control_addresses: [
    "enter up to 100 IPv4 addresses, one on a line.",
    "введите до 100 IPv4-адресов, по одному в строке.",
  ],
});
