import { Button, Group, NativeSelect, Stack, Textarea, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { CheckOutcome, tCheck } from "../addresses/checks.tsx";
import { type Inputs, trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { formatValue } from "../ui/evidence.tsx";
import { Panel, SmallButton } from "../ui/layout.tsx";
import { ErrorBanner } from "../ui/query-view.tsx";
import { showToast } from "../ui/toasts.tsx";
import type { CheckKind, Profile } from "./check-list.tsx";
import { type FormValues, fromFormValues, type Option, type OptionsSchema, toFormValues } from "./draft.ts";
import { tOption } from "./option-texts.ts";

interface Draft {
  key: number;
  kind: CheckKind;
  values: FormValues;
}

const MAX_SINGLE_LINE_LENGTH = 2000;

let nextDraftKey = 0;
const createDraft = (kind: CheckKind, check: object): Draft => ({
  key: nextDraftKey++,
  kind,
  values: toFormValues(check),
});

/** The cast is unchecked; the server validates the check against the same schema. */
const toCheck = ({ kind, values }: Draft) =>
  fromFormValues(values, kind.options) as Inputs["profiles"]["tryCheck"]["check"];

function OptionField(props: {
  name: string;
  option: Option;
  required: boolean;
  value?: string;
  onChange(value: string): void;
}) {
  const { name, option, required, value, onChange } = props;
  const fieldProps = {
    label: tOption.tOrKey(name),
    // Schema descriptions are in English only.
    description: (getLanguage() === "en" || !tOption.hasKey(name)) && option.description?.replaceAll("`", ""),
    withAsterisk: required,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  const choices = option.type === "boolean" ? ["false", "true"] : option.enum;
  if (choices) {
    const data = choices.map((choice) => ({ value: choice, label: tCheck.tOrKey(choice) }));
    const options = option.default === undefined ? ["", ...data] : data;
    return <NativeSelect {...fieldProps} data={options} value={value ?? formatValue(option.default)} />;
  }
  const Input = (option.maxLength ?? 0) > MAX_SINGLE_LINE_LENGTH ? Textarea : TextInput;
  return <Input {...fieldProps} placeholder={formatValue(option.default)} value={value ?? ""} />;
}

function CheckTester({ draft, profile }: { draft: Draft; profile?: string }) {
  const [address, setAddress] = useState("");
  const mutation = useMutation(trpc.profiles.tryCheck.mutationOptions());
  if (draft.kind.runs_on === "site") return <p className="muted small">{t("inbound")}</p>;
  const input = { check: toCheck(draft), address: address.trim() || undefined, profile };
  // Hide the result if the options have changed since the check ran.
  const isCurrent = JSON.stringify(input) === JSON.stringify(mutation.variables);
  return (
    <>
      <Group gap="xs">
        {draft.kind.runs_on === "server" && (
          <TextInput
            size="xs"
            aria-label={t("address")}
            placeholder={t("address")}
            value={address}
            onChange={({ target }) => setAddress(target.value)}
          />
        )}
        <SmallButton loading={mutation.isPending} onClick={() => mutation.mutate(input)}>
          {t("try")}
        </SmallButton>
      </Group>
      <ErrorBanner error={mutation.error} />
      <div role="status">{isCurrent && mutation.data && <CheckOutcome check={mutation.data} />}</div>
    </>
  );
}

interface EditorProps {
  /** Undefined for a new profile. */
  profile?: Profile;
  kinds: CheckKind[];
  existingNames: string[];
  onClose(): void;
}

export function ProfileEditor({ profile, kinds, existingNames, onClose }: EditorProps) {
  const [name, setName] = useState(profile?.name ?? "");
  const [description, setDescription] = useState(profile?.description ?? "");
  const [checks, setChecks] = useState(() =>
    (profile?.checks ?? []).flatMap((check) =>
      kinds.filter(({ name }) => name === check.kind).map((kind) => createDraft(kind, check)),
    ),
  );
  const saveMutation = useMutation(
    trpc.profiles.put.mutationOptions({
      onSuccess() {
        showToast(tCommon("saved"));
        onClose();
      },
    }),
  );
  const isDuplicate = !profile && existingNames.includes(name.trim());

  function addCheck(kind: CheckKind) {
    let id: string = kind.name;
    for (let suffix = 2; checks.some(({ values }) => values.id === id); suffix++)
      id = `${kind.name}-${suffix}`;
    setChecks([...checks, createDraft(kind, { id, kind: kind.name })]);
  }
  function setOption(draft: Draft, option: string, value: string) {
    const values = { ...draft.values, [option]: value };
    setChecks(checks.map((item) => (item === draft ? { ...item, values } : item)));
  }
  function saveProfile() {
    const input = { name: name.trim(), description: description || undefined, checks: checks.map(toCheck) };
    saveMutation.mutate(input);
  }

  return (
    <Stack>
      <Panel>
        <div className="columns">
          <TextInput
            label={tCommon("name")}
            autoFocus
            readOnly={!!profile}
            error={isDuplicate && t("duplicateName")}
            value={name}
            onChange={({ target }) => setName(target.value)}
          />
          <TextInput
            label={t("description")}
            value={description}
            onChange={({ target }) => setDescription(target.value)}
          />
        </div>
      </Panel>
      {checks.map((draft, index) => {
        const { properties = {}, required = [] }: OptionsSchema = draft.kind.options;
        return (
          <Panel
            key={draft.key}
            title={`${index + 1}. ${draft.kind.name}`}
            note={draft.kind.summary[getLanguage()]}
            actions={
              <SmallButton onClick={() => setChecks(checks.filter((item) => item !== draft))}>
                {tCommon("remove")}
              </SmallButton>
            }
          >
            <div className="fields">
              {Object.entries(properties)
                .filter(([option]) => option !== "kind")
                .map(([option, schema]) => (
                  <OptionField
                    key={option}
                    name={option}
                    option={schema}
                    required={required.includes(option)}
                    value={draft.values[option]}
                    onChange={(value) => setOption(draft, option, value)}
                  />
                ))}
            </div>
            <CheckTester draft={draft} profile={profile?.name} />
          </Panel>
        );
      })}
      <Panel title={t("add")} note={t("selfCheck")}>
        <div className="links">
          {kinds.map((kind) => (
            <SmallButton key={kind.name} title={kind.summary[getLanguage()]} onClick={() => addCheck(kind)}>
              {kind.name}
            </SmallButton>
          ))}
        </div>
      </Panel>
      <ErrorBanner error={saveMutation.error} />
      <Group gap="xs">
        <Button disabled={isDuplicate} loading={saveMutation.isPending} onClick={saveProfile}>
          {tCommon("save")}
        </Button>
        <Button variant="default" onClick={onClose}>
          {tCommon("cancel")}
        </Button>
      </Group>
    </Stack>
  );
}

const t = defineTexts({
  description: ["Description", "Описание"],
  duplicateName: ["A profile has this name already.", "Профиль с таким именем уже есть."],
  add: ["Add a check", "Добавить проверку"],
  selfCheck: [
    "A failed required check fails the address; a failed advisory one makes it partial.",
    "Провал обязательной проверки делает адрес негодным, провал рекомендательной — годным с оговоркой.",
  ],
  try: ["Try it from the server", "Попробовать с сервера"],
  address: ["Address to try", "Адрес для пробы"],
  inbound: [
    "An inbound check can be tried only in a run.",
    "Входящую проверку можно испытать только в запуске.",
  ],
});
