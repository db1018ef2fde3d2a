import { NativeSelect, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { EXAMPLE_POLICY } from "../../shared/contracts/healing.ts";
import { api, type Outputs, trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { formatTime } from "../i18n/format.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { ActionButton, ConfirmButton, DialogButton } from "../ui/action.tsx";
import { FormDialog, type GetField } from "../ui/dialog.tsx";
import { DescriptionList, Panel } from "../ui/layout.tsx";
import { saveFile } from "../ui/save-file.ts";
import { Banner, Tag } from "../ui/severity.tsx";
import { KEEP_PREVIOUS_PAGE, QueryTable, usePaging } from "../ui/table.tsx";

type Version = Outputs["healing"]["policies"]["get"];
type Policy = Version["policy"];

const NUMERIC_FIELDS = [
  "silence_seconds",
  "max_actions",
  "window_seconds",
  "cooldown_seconds",
  "verify_seconds",
] as const;

export const tMode = defineTexts<Policy["mode"]>({
  off: ["Off", "Выключено"],
  observe: ["Observe", "Наблюдение"],
  enforce: ["Enforce", "Исполнение"],
});

export const tAction = defineTexts<Policy["action"]>({
  reboot: ["Reboot", "Перезагрузка"],
  rebuild: ["Rebuild", "Пересборка"],
});

export const PolicyDescription = ({ version: { words, warnings } }: { version: Version }) => (
  <>
    <DescriptionList
      spaced
      items={words.map(({ title, text }) => [title[getLanguage()], text[getLanguage()]])}
    />
    {warnings.map((warning) => (
      <Banner key={warning.en} severity="warning">
        {warning[getLanguage()]}
      </Banner>
    ))}
  </>
);

async function downloadWorksheet(version: number): Promise<void> {
  const { markdown } = await api.healing.policies.worksheet.query({ version, language: getLanguage() });
  saveFile(`healing-policy-${version}.md`, markdown);
}

export const WorksheetButton = ({ version, size }: { version: number; size: "xs" | "compact-xs" }) => (
  <ActionButton
    label={t("worksheet")}
    minRole="viewer"
    size={size}
    action={() => downloadWorksheet(version)}
  />
);

function PolicyDialog({ base, onClose }: { base: Policy; onClose(): void }) {
  const [action, setAction] = useState(base.action);
  const getInputProps = (name: keyof Policy) => ({ name, label: tField(name), defaultValue: base[name] });
  function addPolicy(getField: GetField) {
    const numbers = Object.fromEntries(NUMERIC_FIELDS.map((name) => [name, Number(getField(name))]));
    return api.healing.policies.add.mutate({
      ...(numbers as Pick<Policy, (typeof NUMERIC_FIELDS)[number]>),
      mode: getField("mode") as Policy["mode"],
      action,
      owner: getField("owner").trim() || undefined,
      cloud: getField("cloud").trim() || undefined,
      image_id: getField("image_id").trim() || undefined,
    });
  }
  return (
    <FormDialog wide title={t("new")} submitLabel={tCommon("add")} onClose={onClose} onSubmit={addPolicy}>
      <p className="muted">{t("approvalNote")}</p>
      <div className="fields">
        <NativeSelect {...getInputProps("mode")} data={tMode.getOptions()} />
        <TextInput {...getInputProps("owner")} placeholder="noc@example.org" />
        <NativeSelect
          {...getInputProps("action")}
          data={tAction.getOptions()}
          onChange={({ target }) => setAction(target.value as Policy["action"])}
        />
        <TextInput {...getInputProps("cloud")} />
        {action === "rebuild" && <TextInput {...getInputProps("image_id")} required />}
        {NUMERIC_FIELDS.map((name) => (
          <TextInput key={name} {...getInputProps(name)} type="number" min={1} required />
        ))}
      </div>
    </FormDialog>
  );
}

function formatFieldValue(field: string, value: unknown): string {
  const text = String(value ?? "—");
  if (field === "mode") return tMode.tOrKey(text);
  return field === "action" ? tAction.tOrKey(text) : text;
}

const Changes = ({ version }: { version: Version }) => (
  <ul>
    {version.changes.map(({ field, from, to }) => (
      <li key={field}>
        <span className="muted">{tField.tOrKey(field)}:</span>{" "}
        {from !== null && `${formatFieldValue(field, from)} → `}
        <strong>{formatFieldValue(field, to)}</strong>
      </li>
    ))}
  </ul>
);

const ApproveButton = ({ version }: { version: Version }) => (
  <ConfirmButton
    label={t("approve")}
    minRole="admin"
    size="compact-xs"
    nonDestructive={version.policy.mode !== "enforce"}
    question={t("approveQuestion", { version: version.version })}
    description={<PolicyDescription version={version} />}
    action={() => api.healing.policies.approve.mutate({ version: version.version })}
  />
);

export function Versions({ activeVersion }: { activeVersion: Version | null }) {
  const paging = usePaging(null, 5);
  const query = useQuery(trpc.healing.policies.list.queryOptions(paging.input, KEEP_PREVIOUS_PAGE));
  const addButton = (
    <DialogButton label={t("new")} minRole="admin" size="xs">
      {(close) => <PolicyDialog base={activeVersion?.policy ?? EXAMPLE_POLICY} onClose={close} />}
    </DialogButton>
  );
  return (
    <Panel title={t("versions")} note={t("approvalNote")} actions={addButton}>
      <QueryTable
        query={query}
        paging={paging}
        responsive
        label={t("versions")}
        getKey={({ version }) => version}
        fallback={t("none")}
        columns={[
          {
            title: t("version"),
            render: ({ version, in_force, approved_at }) => (
              <>
                <strong>{version}</strong>{" "}
                <Tag severity={in_force ? "success" : approved_at ? "neutral" : "info"}>
                  {t(in_force ? "active" : approved_at ? "replaced" : "draft")}
                </Tag>
              </>
            ),
          },
          {
            title: t("changes"),
            kind: "text",
            render: (row) =>
              row.changes_from ? <Changes version={row} /> : t("first", { mode: tMode(row.policy.mode) }),
          },
          {
            title: t("created"),
            secondary: true,
            render: (row) => `${row.created_by}, ${formatTime(row.created_at)}`,
          },
          {
            title: t("approved"),
            secondary: true,
            render: (row) => row.approved_at && `${row.approved_by}, ${formatTime(row.approved_at)}`,
          },
          {
            title: tCommon("actions"),
            kind: "actions",
            render: (row) => (
              <>
                {!row.approved_at && <ApproveButton version={row} />}
                <WorksheetButton version={row.version} size="compact-xs" />
              </>
            ),
          },
        ]}
      />
    </Panel>
  );
}

const tField = defineTexts<keyof Policy>({
  mode: ["Mode", "Режим"],
  owner: ["Owner", "Ответственный"],
  action: ["Action", "Действие"],
  image_id: ["Image id", "ID образа"],
  cloud: ["Entry of clouds.yaml", "Запись в clouds.yaml"],
  silence_seconds: ["Silence before acting, seconds", "Молчание до действия, секунд"],
  max_actions: ["Most actions in a window", "Не больше действий за окно"],
  window_seconds: ["Window, seconds", "Окно, секунд"],
  cooldown_seconds: ["Pause between actions, seconds", "Пауза между действиями, секунд"],
  verify_seconds: ["Time to prove success, seconds", "Срок подтверждения, секунд"],
});

const t = defineTexts({
  versions: ["Policy versions", "Версии политики"],
  version: ["Version", "Версия"],
  new: ["New version", "Новая версия"],
  approvalNote: [
    "A version never changes, and has no effect until an admin approves it.",
    "Версия неизменна и не действует, пока её не утвердит администратор.",
  ],
  none: ["No policy has been written.", "Политика ещё не написана."],
  changes: ["What it changes", "Что меняет"],
  first: ["A first policy. Mode: {{mode}}.", "Первая политика. Режим: {{mode}}."],
  created: ["Written", "Написана"],
  approved: ["Approved", "Утверждена"],
  active: ["In force", "Действует"],
  replaced: ["Replaced", "Заменена"],
  draft: ["Not approved", "Не утверждена"],
  approve: ["Approve", "Утвердить"],
  approveQuestion: ["Put version {{version}} in force?", "Ввести в действие версию {{version}}?"],
  worksheet: ["Worksheet", "Памятка"],
});
