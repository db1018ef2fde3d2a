import { Button, Checkbox, FileButton, Group, NativeSelect, Textarea, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Navigate, useNavigate } from "@tanstack/react-router";
import { Cloud, FileUp } from "lucide-react";
import { useRef, useState } from "react";
import { DEFAULT_PROFILE } from "../../shared/contracts/limits.ts";
import { REJECTED_EXCLUSION } from "../../shared/contracts/rejections.ts";
import { describeRecheck } from "../addresses/selection.tsx";
import { trpc } from "../api/client.ts";
import { useHasRole, useProfiles, useStatus } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { describeProfile } from "../profiles/check-list.tsx";
import { EmptyState, Page, Panel, SmallButton } from "../ui/layout.tsx";
import { ErrorBanner, QueryView } from "../ui/query-view.tsx";
import { Banner } from "../ui/severity.tsx";
import { showToast } from "../ui/toasts.tsx";
import { type ListSource, usePreview } from "./list-source.ts";
import { Preview } from "./preview.tsx";

function SourcePicker({ source, onChange }: { source: ListSource; onChange(source: ListSource): void }) {
  const [isDragOver, setDragOver] = useState(false);
  const resetFileInput = useRef<() => void>(null);
  const hasCloud = useStatus().data?.cloud_configured;
  function selectFile(file: File | null | undefined) {
    if (file) onChange({ file });
    // Reset the input, so that selecting the same file again fires a change event.
    resetFileInput.current?.();
  }
  const typeButton = (
    <Button variant="default" size="compact-xs" onClick={() => onChange({ text: "" })}>
      {t("type")}
    </Button>
  );
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the file button is the keyboard alternative
    <div
      className="dropzone"
      data-drag-over={isDragOver}
      onDragOver={(event) => {
        event.preventDefault();
        setDragOver(true);
      }}
      onDragLeave={() => setDragOver(false)}
      onDrop={(event) => {
        const [file] = event.dataTransfer.files;
        if (file) event.preventDefault();
        setDragOver(false);
        selectFile(file);
      }}
    >
      {"text" in source ? (
        <Textarea
          label={tCommon("addresses")}
          description={t("syntax")}
          className="code"
          rows={9}
          resize="vertical"
          spellCheck={false}
          placeholder={"203.0.113.0/24\n198.51.100.10-40\n!203.0.113.1"}
          value={source.text}
          onChange={({ target }) => onChange({ text: target.value })}
        />
      ) : (
        <Banner severity="info" actions={typeButton}>
          {"file" in source ? source.file.name : t("cloud")}
        </Banner>
      )}
      <Group gap="xs" mt="sm">
        <FileButton onChange={selectFile} resetRef={resetFileInput}>
          {(props) => (
            <SmallButton leftSection={<FileUp aria-hidden />} {...props}>
              {t("file")}
            </SmallButton>
          )}
        </FileButton>
        {hasCloud && (
          <SmallButton leftSection={<Cloud aria-hidden />} onClick={() => onChange({ cloud: true })}>
            {t("cloud")}
          </SmallButton>
        )}
      </Group>
    </div>
  );
}

export function NewRunPage() {
  const navigate = useNavigate();
  const [source, setSource] = useState<ListSource>({ text: "" });
  const [column, setColumn] = useState("");
  const [skipRejected, setSkipRejected] = useState(false);
  const [options, setOptions] = useState({ name: "", profile: DEFAULT_PROFILE, spread: false });
  const profiles = useProfiles().data?.items ?? [];
  const profile = profiles.find(({ name }) => name === options.profile);
  const { query, empty, current } = usePreview(source, column);
  const mutation = useMutation(
    trpc.runs.create.mutationOptions({
      onSuccess(response) {
        showToast(describeRecheck(response));
        return navigate({ to: "/runs/$id", params: { id: response.id } });
      },
    }),
  );
  if (!useHasRole("operator")) return <Navigate to="/runs" replace />;

  const list = query.data;
  const isAccepted = list && (list.rejected_count === 0 || (skipRejected && list.rejected_exclusions === 0));
  const canStart = current && isAccepted && list.count > 0;
  function changeSource(nextSource: ListSource) {
    setSource(nextSource);
    setSkipRejected(false);
  }
  const startRun = () =>
    mutation.mutate({
      addresses: list?.ranges ?? [],
      profile: options.profile,
      name: options.name.trim() || null,
      order: options.spread ? "spread" : "listed",
    });

  return (
    <Page title={tCommon("newRun")} note={t("note")}>
      <div className="columns">
        <Panel>
          <SourcePicker source={source} onChange={changeSource} />
          {!("cloud" in source) && (column || query.error || list?.column) && (
            <TextInput
              label={tCommon("column")}
              description={t("columnHelp")}
              value={column}
              onChange={({ target }) => setColumn(target.value)}
            />
          )}
          <NativeSelect
            label={tCommon("profile")}
            description={profile && describeProfile(profile)}
            data={profiles.map(({ name }) => name)}
            value={options.profile}
            onChange={({ target }) => setOptions({ ...options, profile: target.value })}
          />
          <TextInput
            label={t("name")}
            maxLength={200}
            value={options.name}
            onChange={({ target }) => setOptions({ ...options, name: target.value })}
          />
          <Checkbox
            label={t("spread")}
            checked={options.spread}
            onChange={({ target }) => setOptions({ ...options, spread: target.checked })}
          />
        </Panel>
        <Panel title={t("preview")}>
          {empty ? (
            <EmptyState>{t("empty")}</EmptyState>
          ) : (
            <QueryView query={query}>{(data) => <Preview list={data} />}</QueryView>
          )}
          {!!list?.rejected_exclusions && (
            <Banner severity="warning">{REJECTED_EXCLUSION[getLanguage()]}</Banner>
          )}
          {!!list?.rejected_count && !list.rejected_exclusions && (
            <Checkbox
              label={t("skip")}
              checked={skipRejected}
              onChange={({ target }) => setSkipRejected(target.checked)}
            />
          )}
          <ErrorBanner error={mutation.error} />
          <Button mt="auto" disabled={!canStart} loading={mutation.isPending} onClick={startRun}>
            {list?.count ? t("startWith", { count: list.count }) : t("start")}
          </Button>
        </Panel>
      </div>
    </Page>
  );
}

const t = defineTexts({
  note: [
    "Nothing starts before you have seen the preview. An address that someone uses is never touched.",
    "Сначала вы увидите, как прочитан список. Адреса, которые кем-то используются, не трогаются.",
  ],
  syntax: [
    "Addresses, prefixes and ranges; # starts a comment and ! leaves some out. Or drop a file here: text, CSV, xlsx, JSON or YAML.",
    "Адреса, префиксы и диапазоны; # начинает комментарий, ! исключает адреса. Сюда можно перетащить файл: текст, CSV, xlsx, JSON или YAML.",
  ],
  file: ["Choose a file", "Выбрать файл"],
  cloud: ["The cloud's free addresses", "Свободные адреса облака"],
  type: ["Type instead", "Ввести вручную"],
  columnHelp: [
    "For a table with addresses in several columns.",
    "Для таблицы, где адреса есть в нескольких столбцах.",
  ],
  name: ["Name (optional)", "Название (необязательно)"],
  spread: ["Begin with a few addresses of each /24", "Начать с нескольких адресов из каждой /24"],
  preview: ["Preview", "Предпросмотр"],
  empty: [
    "What is accepted, repeated and rejected shows here.",
    "Здесь будет видно, что принято, что повторяется и что отклонено.",
  ],
  skip: ["Go on without the rejected entries", "Продолжить без отклонённых записей"],
  start: ["Start", "Запустить"],
  startWith: {
    en: ["Start with {{count, number}} address", "Start with {{count, number}} addresses"],
    ru: [
      "Проверить {{count, number}} адрес",
      "Проверить {{count, number}} адреса",
      "Проверить {{count, number}} адресов",
    ],
  },
});
