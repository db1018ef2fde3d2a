import { Button, Group, Stack, TextInput } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { Navigate, useLocation, useNavigate } from "@tanstack/react-router";
import { type FormEvent, useEffect, useRef } from "react";
import { api, getErrorCode, queryClient, trpc } from "../api/client.ts";
import { useIdentity } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { Panel } from "../ui/layout.tsx";
import { ErrorBanner, Loading } from "../ui/query-view.tsx";
import { Banner } from "../ui/severity.tsx";
import { Brand } from "./brand.tsx";
import { Preferences } from "./preferences.tsx";

type Credentials = { token: string } | { name: string; password: string };

/** Rendered instead of any route until login succeeds, which preserves the requested URL. */
export function Login() {
  useDocumentTitle(`${t("title")} · ipvet`);
  const { data: identity } = useIdentity();
  const navigate = useNavigate();
  const token = new URLSearchParams(useLocation().hash).get("token");
  const { mutate, error, isPending, variables } = useMutation({
    async mutationFn(input: Credentials) {
      await ("token" in input ? api.auth.redeemLink.mutate(input) : api.auth.logIn.mutate(input));
      await queryClient.refetchQueries(trpc.auth.me.queryFilter());
    },
  });

  // The token is single-use: redeem it once, then remove it from the browser history.
  const redeemed = useRef<string>(null);
  useEffect(() => {
    if (!token || redeemed.current === token) return;
    redeemed.current = token;
    mutate({ token }, { onSettled: () => void navigate({ to: "/login", replace: true }) });
  }, [token, mutate, navigate]);

  function submitForm(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    mutate({ name: String(form.get("name")).trim(), password: String(form.get("password")) });
  }

  if (identity && !token) return <Navigate to="/" replace />;
  return (
    <main className="centered">
      <Group justify="space-between">
        <Brand />
        <Preferences />
      </Group>
      <Panel>
        <h1>{t("title")}</h1>
        {getErrorCode(error) === "unauthorized" ? (
          <Banner severity="error" role="alert">
            {t(variables && "token" in variables ? "expiredLink" : "invalidCredentials")}
          </Banner>
        ) : (
          <ErrorBanner error={error} />
        )}
        {token ? (
          <Loading />
        ) : (
          <form onSubmit={submitForm}>
            <Stack gap="sm">
              <TextInput
                name="name"
                label={tCommon("name")}
                autoComplete="username"
                autoCapitalize="none"
                autoFocus
              />
              <TextInput
                name="password"
                type="password"
                label={tCommon("password")}
                autoComplete="current-password"
              />
              <Button type="submit" mt="xs" loading={isPending}>
                {t("submit")}
              </Button>
            </Stack>
          </form>
        )}
      </Panel>
      <p className="muted small">{t("firstTime")}</p>
    </main>
  );
}

const t = defineTexts({
  title: ["Log in", "Вход"],
  submit: ["Log in", "Войти"],
  invalidCredentials: ["The name or the password is wrong.", "Неверное имя или пароль."],
  expiredLink: [
    "This link has been used or has expired. Log in with a password; “ipvet user” sets one.",
    "Ссылка уже использована или устарела. Войдите с паролем; задать его можно командой «ipvet user».",
  ],
  firstTime: [
    "Here for the first time? Open the one-time link that the server printed when it started.",
    "Впервые здесь? Откройте одноразовую ссылку, которую сервер вывел при запуске.",
  ],
});
