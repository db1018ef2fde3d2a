import { Button, Skeleton, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import type { ErrorCode } from "../../shared/errors.ts";
import { getErrorCode } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { ServerError } from "./inline-code.tsx";
import { Banner } from "./severity.tsx";

export type ErrorLike = { message: string };

export const Loading = () => (
  <Stack gap="xs" role="progressbar" aria-label={tCommon("loading")}>
    {["45%", "100%", "80%"].map((width) => (
      <Skeleton key={width} height={16} width={width} />
    ))}
  </Stack>
);

/** Shows a localized title for the error code, followed by the server's message. */
export const ErrorBanner = ({ error, actions }: { error: ErrorLike | null; actions?: ReactNode }) =>
  error && (
    <Banner severity="error" role="alert" title={t(getErrorCode(error) ?? "failed")} actions={actions}>
      <ServerError text={error.message} />
    </Banner>
  );

export type Query<Data> = { data: Data | undefined; error: ErrorLike | null; refetch(): unknown };

interface QueryViewProps<Data> {
  query: Query<Data>;
  /** Renders nothing while loading; for results that are usually empty. */
  noSkeleton?: boolean;
  children(data: Exclude<Data, undefined>): ReactNode;
}

/** Keeps cached data if a refetch fails. API errors appear above it; `AppShell` reports network errors. */
export function QueryView<Data>({ query, noSkeleton, children }: QueryViewProps<Data>) {
  const { data, error, refetch } = query;
  if (data === undefined && !error) return !noSkeleton && <Loading />;
  const showData = data !== undefined && getErrorCode(error) !== "not_found";
  const retryButton = (
    <Button variant="default" size="xs" onClick={() => refetch()}>
      {tCommon("retry")}
    </Button>
  );
  return (
    <>
      {(!showData || getErrorCode(error)) && <ErrorBanner error={error} actions={retryButton} />}
      {showData && children(data as Exclude<Data, undefined>)}
    </>
  );
}

const t = defineTexts<ErrorCode | "failed">({
  failed: ["That did not work.", "Не получилось."],
  invalid_input: ["This was not accepted.", "Данные не приняты."],
  no_cloud: ["The server has no cloud.", "На сервере не настроено облако: задайте OS_CLOUD."],
  no_echo: ["There is no echo.", "Нет echo-сервиса: добавьте его в настройках."],
  no_prober: ["There is no site.", "Нет площадки: добавьте её на странице «Парк»."],
  unauthorized: ["You are not logged in.", "Вход не выполнен."],
  forbidden: ["This is not allowed.", "Это действие запрещено."],
  not_found: ["Not found.", "Не найдено."],
  upload_too_slow: ["The upload is too slow.", "Загрузка идёт слишком медленно."],
  conflict: ["This cannot be done now.", "Сейчас это сделать нельзя."],
  stale_attempt: ["The attempt is over.", "Попытка уже завершена."],
  too_large: ["This is too large.", "Слишком большой объём."],
  rate_limited: ["Please wait.", "Слишком много попыток, подождите."],
  unavailable: ["A service is unavailable.", "Сервис недоступен."],
});
