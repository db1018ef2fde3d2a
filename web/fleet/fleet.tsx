import { Group, TextInput } from "@mantine/core";
import { useState } from "react";
import { api, MAX_PAGE, type Outputs } from "../api/client.ts";
import { useHasRole, useSites, useStatus, useValidators } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { formatTime } from "../i18n/format.ts";
import { ActionButton, ConfirmButton, FormButton } from "../ui/action.tsx";
import type { GetField } from "../ui/dialog.tsx";
import { Page, Panel, Timestamp } from "../ui/layout.tsx";
import { type Severity, Tag } from "../ui/severity.tsx";
import { type Column, QueryTable } from "../ui/table.tsx";
import { type AgentRole, type AgentToken, AgentTokenDialog } from "./agent-token.tsx";
import { HeldAddress, type Validator, type ValidatorSlot } from "./held-address.tsx";
import { Notices } from "./notices.tsx";
import { RegisterVms } from "./register.tsx";
import { t } from "./texts.ts";

type Agent = Validator | Outputs["probers"]["list"]["items"][number];
type OnToken = { onToken(token: AgentToken): void };

const STATE_SEVERITY: Record<Agent["state"], Severity> = {
  unregistered: "neutral",
  idle: "success",
  online: "success",
  assigned: "info",
  checking: "info",
  unreachable: "error",
};

const StateTag = ({ agent }: { agent: Agent }) => (
  <Tag severity={STATE_SEVERITY[agent.state]}>{t(agent.state)}</Tag>
);

const useAgentColumns = (kind: AgentRole, onToken: OnToken["onToken"]): (Column<Agent> | false)[] => [
  { title: t("version"), render: ({ version }) => version, secondary: true },
  { title: t("lastSeen"), render: ({ last_seen_at }) => <Timestamp at={last_seen_at} />, secondary: true },
  useHasRole("operator") && {
    title: tCommon("actions"),
    kind: "actions",
    render: (agent) => <AgentActions agent={agent} kind={kind} onToken={onToken} />,
  },
];

function AgentActions({ agent, kind, onToken }: OnToken & { agent: Agent; kind: AgentRole }) {
  const { id, drained } = agent;
  const routes = kind === "validator" ? api.validators : api.probers;
  const heldCount = "slots" in agent ? agent.slots.filter(({ attempt }) => attempt).length : 0;
  const buttonProps = { minRole: "admin", size: "compact-xs" } as const;
  return (
    <>
      <ActionButton
        {...buttonProps}
        label={t(drained ? "undrain" : "drain")}
        minRole="operator"
        action={async () => await routes.drain.mutate({ id, drained: !drained })}
      />
      <ConfirmButton
        {...buttonProps}
        label={t("newToken")}
        question={t("tokenQuestion", { id })}
        description={t("tokenEffect")}
        action={async () => {
          const token = await routes.replaceToken.mutate({ id });
          const { items } = await routes.list.query(MAX_PAGE);
          const previousSeenAt = items.find((item) => item.id === id)?.last_seen_at;
          onToken({ ...token, role: kind, previousSeenAt });
        }}
      />
      <ConfirmButton
        {...buttonProps}
        label={tCommon("remove")}
        question={t("removeQuestion", { id })}
        description={t(kind === "validator" ? "removeValidator" : "removeSite", { heldCount })}
        action={() => routes.remove.mutate({ id })}
      />
    </>
  );
}

const Slot = ({ validator, slot, slot: { fixed_ip, blocked, retry_at, errors } }: ValidatorSlot) => (
  <div>
    <span className="slot">
      <span className="numeric muted">{fixed_ip}</span>
      <HeldAddress validator={validator} slot={slot} />
    </span>
    {blocked && (
      <p className="slot-note">
        <Tag severity="error">{t(blocked.reason)}</Tag> {blocked.detail}
      </p>
    )}
    {errors > 0 && (
      <p className="slot-note">
        <Tag severity="warning">{t("errors", { errors })}</Tag>{" "}
        {retry_at && t("retryAt", { at: formatTime(retry_at) })}
      </p>
    )}
  </div>
);

const isNotWorking = ({ working, drained, last_seen_at, state }: Validator) =>
  !working && !drained && last_seen_at && state !== "unreachable";

function Validators({ onToken }: OnToken) {
  const notices = useStatus().data?.notices ?? [];
  const hasNotice = ({ id }: Validator) =>
    notices.some(({ kind, subject }) => kind.startsWith("validator_") && subject === id);
  async function addValidator(getField: GetField) {
    const fixed_ips = getField("slots").match(/[^\s,]+/g) ?? undefined;
    const [id, port_id] = [getField("id").trim(), getField("port").trim()];
    const input = { id, port_id, fixed_ips, all_slots: false };
    onToken({ ...(await api.validators.add.mutate(input)), role: "validator" });
  }
  const actions = (
    <>
      <RegisterVms />
      <FormButton minRole="admin" size="xs" label={tCommon("addValidator")} onSubmit={addValidator}>
        <TextInput name="id" label={tCommon("name")} placeholder="v17" required data-autofocus />
        <TextInput name="port" label={t("port")} description={t("portHelp")} required />
        <TextInput name="slots" label={t("fixedIps")} description={t("fixedIpsHelp")} />
      </FormButton>
    </>
  );
  return (
    <Panel title={tCommon("validators")} note={t("validatorsNote")} actions={actions}>
      <QueryTable<Validator>
        query={useValidators()}
        responsive
        label={tCommon("validators")}
        getKey={({ id }) => id}
        fallback={t("noValidators")}
        columns={[
          {
            title: tCommon("name"),
            render: ({ id, port_id }) => <strong title={`${t("port")}: ${port_id}`}>{id}</strong>,
          },
          {
            title: tCommon("state"),
            render: (agent) => (
              <Group gap={4} miw="6.5rem">
                {!(agent.drained && agent.state === "idle") && <StateTag agent={agent} />}
                {hasNotice(agent) && <Tag severity="warning">{t("hasNotice")}</Tag>}
                {agent.drained && <Tag severity="warning">{t("drained")}</Tag>}
                {agent.recovering && <Tag severity="warning">{t("recovering")}</Tag>}
                {isNotWorking(agent) && <Tag severity="warning">{t("notWorking")}</Tag>}
              </Group>
            ),
          },
          {
            title: t("slots"),
            render: (agent) =>
              agent.slots.map((slot) => <Slot key={slot.fixed_ip} validator={agent} slot={slot} />),
          },
          ...useAgentColumns("validator", onToken),
        ]}
      />
    </Panel>
  );
}

function Sites({ onToken }: OnToken) {
  const addSite = async (getField: GetField) =>
    onToken({ ...(await api.probers.add.mutate({ id: getField("id").trim() })), role: "prober" });
  const addButton = (
    <FormButton minRole="admin" size="xs" label={t("addSite")} onSubmit={addSite}>
      <TextInput name="id" label={tCommon("name")} description={t("siteHelp")} required data-autofocus />
    </FormButton>
  );
  return (
    <Panel title={tCommon("sites")} note={t("sitesNote")} actions={addButton}>
      <QueryTable<Agent>
        query={useSites()}
        responsive
        label={tCommon("sites")}
        getKey={({ id }) => id}
        fallback={t("noSites")}
        columns={[
          { title: tCommon("name"), render: ({ id }) => <strong>{id}</strong> },
          {
            title: tCommon("state"),
            render: (agent) => (
              <Group gap={4}>
                <StateTag agent={agent} />
                {agent.drained && <Tag severity="warning">{t("drained")}</Tag>}
              </Group>
            ),
          },
          ...useAgentColumns("prober", onToken),
        ]}
      />
    </Panel>
  );
}

export function FleetPage() {
  const [agent, setAgent] = useState<AgentToken>();
  return (
    <Page title={tCommon("fleet")}>
      <Notices />
      <Validators onToken={setAgent} />
      <Sites onToken={setAgent} />
      {agent && <AgentTokenDialog agent={agent} onClose={() => setAgent(undefined)} />}
    </Page>
  );
}
