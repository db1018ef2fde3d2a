/** The equivalent of `ipvet fleet register`: search for VMs, preview the result, then register them. */
import { Checkbox, Textarea, TextInput } from "@mantine/core";
import { useState } from "react";
import { AppError } from "../../shared/errors.ts";
import { isLocalHost, parseServerUrl } from "../../shared/server-url.ts";
import { extractCertificates } from "../../shared/vm-setup.ts";
import { api, type Inputs } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { DialogButton } from "../ui/action.tsx";
import { FormDialog, type GetField } from "../ui/dialog.tsx";
import { ServerError } from "../ui/inline-code.tsx";
import { Banner, Tag } from "../ui/severity.tsx";
import { Table } from "../ui/table.tsx";
import { PlainHttpWarning } from "./agent-token.tsx";
import { type FoundVm, SetupsDialog } from "./setups.tsx";

interface Plan {
  search: Inputs["validators"]["register"];
  /** The server URL that the VMs connect to. */
  server: string;
  caPem?: string;
  vms: FoundVm[];
}

type Closable = { onClose(): void };
type SearchDialogProps = Closable & { lastPlan?: Plan; onPlan(plan: Plan): void };
type PlanDialogProps = Closable & { plan: Plan; onSuccess(vms: FoundVm[]): void };
type WizardState = { step: "search" | "plan" | "setups"; plan?: Plan };

const OUTCOME_SEVERITY = { new: "success", known: "neutral", refused: "error" } as const;

async function createPlan(getField: GetField): Promise<Plan> {
  const getOptionalField = (name: string) => getField(name).trim() || undefined;
  const server = parseServerUrl(getField("server").trim(), true);
  const caPem = extractCertificates(getField("authority"));
  if (getOptionalField("authority") && !caPem) throw new AppError("invalid_input", t("noCertificate"));
  const search = {
    name: getOptionalField("name"),
    tag: getOptionalField("tag"),
    network: getOptionalField("network"),
    all_slots: !!getField("all_slots"),
    new_tokens: !!getField("new_tokens"),
  };
  const { validators } = await api.validators.register.mutate({ ...search, dry_run: true });
  return { search, server, caPem, vms: validators };
}

/** `lastPlan` prefills the form when the user returns from the preview. */
const SearchDialog = ({ lastPlan, onPlan, onClose }: SearchDialogProps) => (
  <FormDialog
    title={t("title")}
    submitLabel={t("find")}
    onSubmit={createPlan}
    onSuccess={onPlan}
    onClose={onClose}
  >
    <p>{t("note")}</p>
    <TextInput
      name="name"
      label={tCommon("name")}
      description={t("nameHelp")}
      placeholder="validator-*"
      defaultValue={lastPlan?.search.name}
      data-autofocus
    />
    <TextInput name="tag" label={t("tag")} defaultValue={lastPlan?.search.tag} />
    <TextInput
      name="network"
      label={t("network")}
      description={t("networkHelp")}
      defaultValue={lastPlan?.search.network}
    />
    <TextInput
      name="server"
      label={t("server")}
      description={t("serverHelp")}
      defaultValue={lastPlan?.server ?? location.origin}
      required
    />
    <Textarea
      name="authority"
      label={t("authority")}
      description={t("authorityHelp")}
      placeholder="-----BEGIN CERTIFICATE-----"
      defaultValue={lastPlan?.caPem}
      spellCheck={false}
    />
    <Checkbox
      name="all_slots"
      label={t("allSlots")}
      description={t("allSlotsHelp")}
      defaultChecked={lastPlan?.search.all_slots}
    />
    <Checkbox name="new_tokens" label={t("newTokens")} defaultChecked={lastPlan?.search.new_tokens} />
  </FormDialog>
);

function PlanDialog({ plan, onSuccess, onClose }: PlanDialogProps) {
  const countOutcome = (expected: FoundVm["outcome"]) =>
    plan.vms.filter(({ outcome }) => outcome === expected).length;
  const replacedCount = plan.search.new_tokens ? countOutcome("known") : 0;
  const count = countOutcome("new") + replacedCount;
  const server = new URL(plan.server);
  return (
    <FormDialog
      wide
      title={t("found")}
      submitLabel={t("register", { count })}
      danger={replacedCount > 0}
      disabled={count === 0}
      onSubmit={() => api.validators.register.mutate(plan.search)}
      onSuccess={({ validators }) => onSuccess(validators)}
      onClose={onClose}
    >
      <Table
        label={t("found")}
        rows={plan.vms}
        getKey={({ server_id }) => server_id}
        columns={[
          { title: tCommon("name"), render: ({ id }) => <strong>{id}</strong> },
          {
            title: tCommon("state"),
            render: ({ outcome }) => <Tag severity={OUTCOME_SEVERITY[outcome]}>{t(outcome)}</Tag>,
          },
          {
            title: t("slots"),
            kind: "text",
            render: ({ slots, detail }) => (detail ? <ServerError text={detail} /> : slots.join(", ")),
          },
          { title: t("reservedIp"), render: ({ kept_ip }) => kept_ip, secondary: true },
        ]}
      />
      {replacedCount > 0 && <Banner severity="warning">{t("replaced", { replacedCount })}</Banner>}
      {isLocalHost(server.hostname) && (
        <Banner severity="warning">{t("loopback", { url: plan.server })}</Banner>
      )}
      <PlainHttpWarning server={server} />
    </FormDialog>
  );
}

function RegisterWizard({ onClose }: Closable) {
  const [{ step, plan }, setState] = useState<WizardState>({ step: "search" });
  if (step === "search" || !plan)
    return (
      <SearchDialog lastPlan={plan} onPlan={(plan) => setState({ step: "plan", plan })} onClose={onClose} />
    );
  if (step === "setups") return <SetupsDialog {...plan} onClose={onClose} />;
  return (
    <PlanDialog
      plan={plan}
      onSuccess={(vms) => setState({ step: "setups", plan: { ...plan, vms } })}
      onClose={() => setState({ step: "search", plan })}
    />
  );
}

export const RegisterVms = () => (
  <DialogButton label={t("title")} minRole="admin" size="xs">
    {(close) => <RegisterWizard onClose={close} />}
  </DialogButton>
);

const t = defineTexts({
  title: ["Register VMs", "Зарегистрировать ВМ"],
  note: [
    "Finds the project's VMs by name, by tag or by both. You see them before anything is registered.",
    "Ищет ВМ проекта по имени, по тегу или по обоим. Перед регистрацией вы увидите список.",
  ],
  nameHelp: ["The whole name; * and ? are wildcards.", "Имя целиком; * и ? — подстановочные знаки."],
  tag: ["Tag", "Тег"],
  network: ["Network", "Сеть"],
  networkHelp: [
    "Its id or a prefix. Needed only where a VM has several ports.",
    "ID или префикс. Нужна, только если у ВМ несколько портов.",
  ],
  server: ["Server URL", "URL сервера"],
  serverHelp: ["Where the VMs reach ipvet.", "По нему ВМ обращаются к ipvet."],
  allSlots: ["Make every fixed IP a slot", "Сделать слотами все фиксированные IP"],
  allSlotsHelp: [
    "Otherwise the first of several is reserved for traffic to the server.",
    "Иначе первый из нескольких остаётся для связи с сервером.",
  ],
  newTokens: [
    "Give new tokens to those that are registered already",
    "Выдать новые токены уже зарегистрированным",
  ],
  find: ["Find", "Найти"],
  found: ["VMs that were found", "Найденные ВМ"],
  new: ["New", "Новая"],
  known: ["Registered already", "Уже в парке"],
  refused: ["Refused", "Не подходит"],
  slots: ["Slots", "Слоты"],
  reservedIp: ["Kept for the server", "Для связи с сервером"],
  register: {
    en: ["Register {{count}} VM", "Register {{count}} VMs"],
    ru: ["Зарегистрировать {{count}} ВМ", "Зарегистрировать {{count}} ВМ", "Зарегистрировать {{count}} ВМ"],
  },
  replaced: [
    "Tokens to be replaced: {{replacedCount}}. Those agents stop until they have the new one.",
    "Будет заменено токенов: {{replacedCount}}. Эти агенты остановятся, пока не получат новые.",
  ],
  authority: ["Certificate authority", "Центр сертификации"],
  authorityHelp: [
    "In PEM form. Needed only if the server's certificate is from a private one.",
    "В формате PEM. Нужен, только если сертификат сервера выдан частным центром.",
  ],
  noCertificate: [
    "The certificate authority holds no certificate in PEM form.",
    "В поле центра сертификации нет сертификата в формате PEM.",
  ],
  loopback: [
    "The VMs will call {{url}}, which is their own loopback. Cancel to give them another URL.",
    "ВМ будут обращаться к {{url}}, то есть к самим себе. Нажмите «Отмена», чтобы указать другой URL.",
  ],
});
