import { Button } from "@mantine/core";
import { Plus } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client.ts";
import { useHasRole, useProfiles } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { ConfirmButton } from "../ui/action.tsx";
import { Page, Panel, SmallButton } from "../ui/layout.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { CheckList, describeProfile, type Profile, useKinds } from "./check-list.tsx";
import { ProfileEditor } from "./editor.tsx";

function ProfileCard({ profile, onEdit }: { profile: Profile; onEdit(): void }) {
  const { name, built_in, checks } = profile;
  const actions = useHasRole("admin") && (
    <>
      <SmallButton onClick={onEdit}>{t("edit")}</SmallButton>
      {!built_in && (
        <ConfirmButton
          label={tCommon("remove")}
          minRole="admin"
          size="xs"
          question={t("removeQuestion", { name })}
          description={t("removeEffect", { checks: checks.length })}
          action={() => api.profiles.remove.mutate({ name })}
        />
      )}
    </>
  );
  const note = [built_in && t("builtIn"), describeProfile(profile)].filter(Boolean).join(" ");
  return (
    <Panel title={name} note={note} actions={actions}>
      <CheckList checks={checks} />
    </Panel>
  );
}

export function ProfilesPage() {
  const [profiles, kinds] = [useProfiles(), useKinds()];
  const [editing, setEditing] = useState<{ profile?: Profile }>();
  const createButton = useHasRole("admin") && (
    <Button leftSection={<Plus aria-hidden />} onClick={() => setEditing({})}>
      {t("new")}
    </Button>
  );
  if (editing) {
    return (
      <Page title={editing.profile?.name ?? t("new")} note={t("note")}>
        <QueryView query={kinds}>
          {(data) => (
            <ProfileEditor
              profile={editing.profile}
              kinds={data.kinds}
              existingNames={profiles.data?.items.map(({ name }) => name) ?? []}
              onClose={() => setEditing(undefined)}
            />
          )}
        </QueryView>
      </Page>
    );
  }
  return (
    <Page title={tCommon("profiles")} note={t("note")} actions={createButton}>
      <QueryView query={profiles}>
        {({ items }) =>
          items.map((profile) => (
            <ProfileCard key={profile.name} profile={profile} onEdit={() => setEditing({ profile })} />
          ))
        }
      </QueryView>
    </Page>
  );
}

const t = defineTexts({
  note: [
    "A profile is the checks that define “fit”. A run keeps the copy that it started with.",
    "Профиль — это проверки, которые определяют годность. Запуск работает с той копией, с которой начался.",
  ],
  new: ["New profile", "Новый профиль"],
  edit: ["Edit", "Изменить"],
  builtIn: ["Built in.", "Встроенный."],
  removeQuestion: ["Remove the profile {{name}}?", "Удалить профиль {{name}}?"],
  removeEffect: [
    "Its checks ({{checks}}) are deleted too. Runs keep their own copies.",
    "Его проверки ({{checks}}) будут удалены. У запусков останутся свои копии.",
  ],
});
