import { Burger } from "@mantine/core";
import { Link, Outlet, useLocation } from "@tanstack/react-router";
import {
  BookMarked,
  ChartColumn,
  Gauge,
  Grid3x3,
  HeartPulse,
  ListChecks,
  ListOrdered,
  Play,
  ScrollText,
  Server,
  SlidersHorizontal,
  Stethoscope,
  Users,
} from "lucide-react";
import { useState } from "react";
import { useLiveUpdates } from "../api/live.ts";
import { hasRole, type Identity, useIdentity } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { useLanguage } from "../i18n/use-language.ts";
import { QueryView } from "../ui/query-view.tsx";
import { Banner, Tag } from "../ui/severity.tsx";
import { Toasts } from "../ui/toasts.tsx";
import { Account, PasswordPrompt } from "./account.tsx";
import { Brand } from "./brand.tsx";
import { HoldBanner } from "./hold.tsx";
import { Login } from "./login.tsx";
import { Preferences } from "./preferences.tsx";

const SECTIONS = [
  [
    ["/", "overview", Gauge],
    ["/runs", "runs", Play],
    ["/ips", "queue", ListOrdered],
    ["/registry", "registry", BookMarked],
    ["/map", "map", Grid3x3],
    ["/analytics", "analytics", ChartColumn],
  ],
  [
    ["/fleet", "fleet", Server],
    ["/healing", "healing", HeartPulse],
    ["/doctor", "doctor", Stethoscope, "operator"],
    ["/events", "events", ScrollText],
  ],
  [
    ["/profiles", "profiles", ListChecks],
    ["/settings", "settings", SlidersHorizontal],
    ["/access", "access", Users, "admin"],
  ],
] as const;

function AppShell({ identity }: { identity: Identity }) {
  const { stale } = useLiveUpdates();
  const [menuOpen, setMenuOpen] = useState(false);
  return (
    <div className="app-shell">
      <header className="sidebar" data-open={menuOpen}>
        <a className="skip-link" href="#content">
          {t("skip")}
        </a>
        <div className="sidebar-header">
          <Brand />
          <Tag severity={stale ? "warning" : "success"}>{t(stale ? "stale" : "live")}</Tag>
          <Burger
            hiddenFrom="md"
            size="sm"
            aria-label={t("menu")}
            aria-expanded={menuOpen}
            opened={menuOpen}
            onClick={() => setMenuOpen(!menuOpen)}
          />
        </div>
        <div className="sidebar-body">
          <nav>
            {SECTIONS.map((pages) => (
              <ul key={pages[0][0]}>
                {pages.map(
                  ([to, name, Icon, minRole]) =>
                    hasRole(identity, minRole ?? "viewer") && (
                      <li key={to}>
                        <Link to={to} onClick={() => setMenuOpen(false)}>
                          <Icon aria-hidden />
                          {tCommon(name)}
                        </Link>
                      </li>
                    ),
                )}
              </ul>
            ))}
          </nav>
          <div>
            <Account identity={identity} />
            <Preferences />
          </div>
        </div>
      </header>
      <main id="content">
        {stale && (
          <Banner severity="warning" role="status" title={t("disconnected")}>
            {t("disconnectedNote")}
          </Banner>
        )}
        <HoldBanner />
        <PasswordPrompt identity={identity} />
        <Outlet />
        <Toasts />
      </main>
    </div>
  );
}

export function Root() {
  useLanguage();
  const query = useIdentity();
  const isLoginRoute = useLocation({ select: ({ pathname }) => pathname === "/login" });
  if (query.data && !isLoginRoute) return <AppShell identity={query.data} />;
  if (query.data !== undefined) return <Login />;
  return (
    <main className="centered">
      <QueryView query={query}>{() => null}</QueryView>
    </main>
  );
}

const t = defineTexts({
  skip: ["Skip to the page", "К содержимому"],
  menu: ["Menu", "Меню"],
  live: ["Live", "На связи"],
  stale: ["Stale", "Нет связи"],
  disconnected: ["The connection to the server is lost.", "Связь с сервером потеряна."],
  disconnectedNote: [
    "What you see may be out of date. Reconnecting…",
    "Данные на экране могли устареть. Подключаемся заново…",
  ],
});
