import { NativeSelect, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Navigate } from "@tanstack/react-router";
import { useState } from "react";
import { api, MAX_PAGE, type Outputs, trpc } from "../api/client.ts";
import { type Identity, ROLES, useHasRole } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { ConfirmButton, DialogButton, FormButton } from "../ui/action.tsx";
import { Dialog, FormDialog, type GetField } from "../ui/dialog.tsx";
import { Snippet } from "../ui/evidence.tsx";
import { Page, Panel, Timestamp } from "../ui/layout.tsx";
import { QueryTable } from "../ui/table.tsx";

type Role = Identity["role"];
type User = Outputs["users"]["list"]["items"][number];

const ROW_BUTTON_PROPS = { minRole: "admin", size: "compact-xs" } as const;

const describePassword = (user: User) => t(user.has_password ? "set" : "notSet");

const RoleField = ({ defaultRole }: { defaultRole?: Role }) => (
  <NativeSelect
    name="role"
    label={tCommon("role")}
    defaultValue={defaultRole}
    data={ROLES.map((value) => ({ value, label: tCommon(value) }))}
  />
);

type UserDialogProps = { user?: User; existingUsers?: User[]; onClose(): void };

const UserDialog = ({ user, existingUsers = [], onClose }: UserDialogProps) => (
  <FormDialog
    title={user?.name ?? t("addUser")}
    submitLabel={tCommon("save")}
    onClose={onClose}
    onSubmit={async (getField) => {
      const name = user?.name ?? getField("name").trim();
      // `users.put` is an upsert, so a duplicate name would overwrite that user's password.
      if (existingUsers.some((existing) => existing.name === name)) throw new Error(t("duplicateName"));
      const password = getField("password") || undefined;
      await api.users.put.mutate({ name, role: getField("role") as Role, password });
    }}
  >
    {!user && <TextInput name="name" label={tCommon("name")} required autoComplete="off" data-autofocus />}
    <RoleField defaultRole={user?.role} />
    <TextInput
      name="password"
      type="password"
      label={tCommon("password")}
      description={t(user ? "keepPassword" : "passwordRule")}
      required={!user}
      autoComplete="new-password"
    />
  </FormDialog>
);

function Users() {
  const query = useQuery(trpc.users.list.queryOptions(MAX_PAGE));
  const addButton = (
    <DialogButton label={t("addUser")} minRole="admin" size="xs">
      {(close) => <UserDialog existingUsers={query.data?.items} onClose={close} />}
    </DialogButton>
  );
  return (
    <Panel title={t("users")} actions={addButton}>
      <QueryTable
        query={query}
        responsive
        label={t("users")}
        getKey={({ name }) => name}
        fallback={t("noUsers")}
        columns={[
          { title: tCommon("name"), render: ({ name }) => <strong>{name}</strong> },
          { title: tCommon("role"), render: ({ role }) => tCommon(role) },
          { title: tCommon("password"), render: describePassword, secondary: true },
          { title: t("created"), render: (user) => <Timestamp at={user.created_at} />, secondary: true },
          {
            title: tCommon("actions"),
            kind: "actions",
            render: (user) => (
              <>
                <DialogButton {...ROW_BUTTON_PROPS} label={t("edit")}>
                  {(close) => <UserDialog user={user} onClose={close} />}
                </DialogButton>
                <ConfirmButton
                  {...ROW_BUTTON_PROPS}
                  label={tCommon("remove")}
                  question={t("removeQuestion", { name: user.name })}
                  description={t("removeEffect")}
                  action={() => api.users.remove.mutate({ name: user.name })}
                />
              </>
            ),
          },
        ]}
      />
    </Panel>
  );
}

function Tokens() {
  const query = useQuery(trpc.tokens.list.queryOptions(MAX_PAGE));
  const [secret, setSecret] = useState<string>();
  async function createToken(getField: GetField) {
    const expires_in_days = getField("days") ? Number(getField("days")) : undefined;
    const input = { name: getField("name").trim(), role: getField("role") as Role, expires_in_days };
    setSecret((await api.tokens.create.mutate(input)).token);
  }
  const addButton = (
    <FormButton label={t("addToken")} minRole="admin" size="xs" onSubmit={createToken}>
      <TextInput name="name" label={tCommon("name")} required autoComplete="off" data-autofocus />
      <RoleField />
      <TextInput name="days" type="number" min={1} label={t("days")} description={t("daysHelp")} />
    </FormButton>
  );
  return (
    <Panel title={t("tokens")} note={t("tokensNote")} actions={addButton}>
      <QueryTable
        query={query}
        responsive
        label={t("tokens")}
        getKey={({ id }) => id}
        fallback={t("noTokens")}
        columns={[
          { title: tCommon("name"), render: ({ name }) => <strong>{name}</strong> },
          { title: tCommon("role"), render: ({ role }) => tCommon.tOrKey(role) },
          {
            title: t("expires"),
            render: ({ expires_at }) => (expires_at ? <Timestamp at={expires_at} /> : t("never")),
            secondary: true,
          },
          { title: t("created"), render: (token) => <Timestamp at={token.created_at} />, secondary: true },
          {
            title: tCommon("actions"),
            kind: "actions",
            render: ({ id, name }) => (
              <ConfirmButton
                {...ROW_BUTTON_PROPS}
                label={t("revoke")}
                question={t("revokeQuestion", { name })}
                description={t("revokeEffect")}
                action={() => api.tokens.revoke.mutate({ id })}
              />
            ),
          },
        ]}
      />
      {secret && (
        <Dialog title={t("shownOnce")} onClose={() => setSecret(undefined)}>
          <Snippet text={secret} />
        </Dialog>
      )}
    </Panel>
  );
}

export function AccessPage() {
  if (!useHasRole("admin")) return <Navigate to="/" replace />;
  return (
    <Page title={tCommon("access")} note={t("roles")}>
      <Users />
      <Tokens />
    </Page>
  );
}

const t = defineTexts({
  roles: [
    "A viewer reads. An operator also starts, pauses and cancels runs. An admin also changes the fleet, profiles, settings and access.",
    "Наблюдатель читает. Оператор ещё и управляет запусками. Администратор, кроме того, меняет парк, профили, настройки и доступ.",
  ],
  users: ["Users", "Пользователи"],
  noUsers: ["No users yet.", "Пользователей пока нет."],
  addUser: ["Add a user", "Добавить пользователя"],
  duplicateName: ["A user has this name already.", "Пользователь с таким именем уже есть."],
  edit: ["Edit", "Изменить"],
  passwordRule: ["At least 10 characters.", "Не короче 10 символов."],
  keepPassword: ["Leave it empty to keep the present one.", "Оставьте пустым, чтобы не менять."],
  set: ["Set", "Задан"],
  notSet: ["Not set", "Не задан"],
  created: ["Created", "Создан"],
  removeQuestion: ["Remove the user {{name}}?", "Удалить пользователя {{name}}?"],
  removeEffect: [
    "Their sessions end at once. The audit log keeps what they did.",
    "Его сеансы сразу завершатся. Записи в журнале аудита останутся.",
  ],
  tokens: ["API tokens", "Токены API"],
  tokensNote: [
    "For the command line, scripts and Prometheus.",
    "Для командной строки, скриптов и Prometheus.",
  ],
  noTokens: ["No tokens yet.", "Токенов пока нет."],
  addToken: ["Make a token", "Создать токен"],
  days: ["Lifetime, days", "Срок действия, дней"],
  daysHelp: ["Left empty, it lasts until it is revoked.", "Если не указан, токен действует до отзыва."],
  expires: ["Expires", "Истекает"],
  never: ["Never", "Никогда"],
  shownOnce: ["The token is shown only now", "Токен показывается только сейчас"],
  revoke: ["Revoke", "Отозвать"],
  revokeQuestion: ["Revoke the token {{name}}?", "Отозвать токен {{name}}?"],
  revokeEffect: [
    "Requests that use it are rejected from now on.",
    "Всё, что им пользуется, сразу потеряет доступ.",
  ],
});
