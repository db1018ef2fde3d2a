import { Button } from "@mantine/core";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { useLanguage } from "../i18n/use-language.ts";
import { ButtonLink, Page } from "../ui/layout.tsx";

export function NotFoundPage() {
  useLanguage();
  return <Page title={t("notFound")} actions={<ButtonLink to="/">{tCommon("overview")}</ButtonLink>} />;
}

/** The usual cause is a server upgrade that changed the file name of a lazy-loaded chunk. */
export function ErrorPage({ error }: { error: unknown }) {
  const reloadButton = <Button onClick={() => location.reload()}>{t("reload")}</Button>;
  return <Page title={t("renderError")} note={String(error)} actions={reloadButton} />;
}

const t = defineTexts({
  notFound: ["There is no such page", "Такой страницы нет"],
  renderError: ["This page could not be shown", "Не удалось показать страницу"],
  reload: ["Reload", "Обновить"],
});
