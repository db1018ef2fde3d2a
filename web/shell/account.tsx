import { ActionIcon, Button, Group, TextInput } from "@mantine/core";
import { useSessionStorage } from "@mantine/hooks";
import { KeyRound, LogOut, type LucideIcon } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client.ts";
import type { Identity } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { DialogButton } from "../ui/action.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Banner } from "../ui/severity.tsx";
import { showToast } from "../ui/toasts.tsx";

const PasswordDialog = ({ identity, onClose }: { identity: Identity; onClose(): void }) => (
  <FormDialog
    title={t(identity.needs_password ? "set" : "change")}
    submitLabel={tCommon("save")}
    onClose={onClose}
    onSubmit={async (getField) => {
      const input = { current_password: getField("current"), password: getField("new") };
      await api.auth.changePassword.mutate(input);
      showToast(tCommon("saved"));
    }}
  >
    <TextInput label={tCommon("name")} value={identity.name} readOnly autoComplete="username" />
    {!identity.needs_password && (
      <TextInput name="current" type="password" label={t("current")} autoComplete="current-password" />
    )}
    <TextInput
      name="new"
      type="password"
      label={t("new")}
      description={t("length")}
      autoComplete="new-password"
    />
  </FormDialog>
);

/** A full page load clears the user's data from memory. */
const logOut = () => api.auth.logOut.mutate().then(() => location.assign("/login"), showToast);

const IconButton = ({ label, Icon, onClick }: { label: string; Icon: LucideIcon; onClick(): void }) => (
  <ActionIcon variant="default" size={30} aria-label={label} title={label} onClick={onClick}>
    <Icon aria-hidden />
  </ActionIcon>
);

export function Account({ identity }: { identity: Identity }) {
  const [isDialogOpen, setDialogOpen] = useState(false);
  return (
    <Group gap={6} wrap="nowrap" mb="xs" pl={4}>
      <p className="small" style={{ flex: 1 }}>
        <strong>{identity.name}</strong>
        <br />
        <span className="muted">{tCommon(identity.role)}</span>
      </p>
      {identity.via === "session" && (
        <>
          <IconButton label={t("change")} Icon={KeyRound} onClick={() => setDialogOpen(true)} />
          <IconButton label={t("logOut")} Icon={LogOut} onClick={logOut} />
        </>
      )}
      {isDialogOpen && <PasswordDialog identity={identity} onClose={() => setDialogOpen(false)} />}
    </Group>
  );
}

export function PasswordPrompt({ identity }: { identity: Identity }) {
  const [dismissed, setDismissed] = useSessionStorage({
    key: "ipvet-password-later",
    defaultValue: false,
    getInitialValueInEffect: false,
  });
  if (!identity.needs_password || dismissed) return null;
  const actions = (
    <Group gap="xs">
      <DialogButton label={t("set")} minRole="viewer" size="compact-xs">
        {(close) => <PasswordDialog identity={identity} onClose={close} />}
      </DialogButton>
      <Button variant="default" size="compact-xs" onClick={() => setDismissed(true)}>
        {t("later")}
      </Button>
    </Group>
  );
  return (
    <Banner severity="info" actions={actions}>
      {t("prompt")}
    </Banner>
  );
}

const t = defineTexts({
  set: ["Set a password", "Задать пароль"],
  change: ["Change password", "Сменить пароль"],
  current: ["Current password", "Текущий пароль"],
  new: ["New password", "Новый пароль"],
  length: ["At least 10 characters.", "Не короче 10 символов."],
  logOut: ["Log out", "Выйти"],
  later: ["Later", "Позже"],
  prompt: [
    "You logged in with a one-time link. With a password you can log in again without one.",
    "Вы вошли по одноразовой ссылке. С паролем можно будет входить без неё.",
  ],
});
