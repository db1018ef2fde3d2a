import { createRootRoute, createRoute, createRouter, lazyRouteComponent } from "@tanstack/react-router";
import type { FunctionComponent } from "react";
import { useLanguage } from "./i18n/use-language.ts";
import { parseEventFilter, parseFilter, parseMapSearch, parseRunFilter, parseRunPair } from "./search.ts";
import { Root } from "./shell/app-shell.tsx";
import { ErrorPage, NotFoundPage } from "./shell/error-pages.tsx";
import { Loading } from "./ui/query-view.tsx";

const rootRoute = createRootRoute({ component: Root });

/** The router memoizes route components, so each must subscribe to language changes. */
const withLanguage = (Component: FunctionComponent) => () => {
  useLanguage();
  return <Component />;
};

/** Route options that lazy-load the component exported as `name`. */
function definePage<Name extends string>(
  loadModule: () => Promise<Record<NoInfer<Name>, FunctionComponent>>,
  name: Name,
) {
  const Lazy = lazyRouteComponent(async () => ({ default: (await loadModule())[name] as FunctionComponent }));
  return {
    getParentRoute: () => rootRoute,
    component: Object.assign(withLanguage(Lazy), { preload: Lazy.preload }),
  };
}

const importListPages = () => import("./addresses/list.tsx");
const importAddressPages = () => import("./addresses/address.tsx");

const routeTree = rootRoute.addChildren([
  // `Root` renders the login form, so this route needs no component.
  createRoute({ getParentRoute: () => rootRoute, path: "/login" }),
  createRoute({ path: "/", ...definePage(() => import("./overview/overview.tsx"), "OverviewPage") }),
  createRoute({ path: "/runs", ...definePage(() => import("./runs/list.tsx"), "RunsPage") }),
  createRoute({ path: "/runs/new", ...definePage(() => import("./runs/new-run.tsx"), "NewRunPage") }),
  createRoute({
    path: "/runs/compare",
    validateSearch: parseRunPair,
    ...definePage(() => import("./runs/compare.tsx"), "ComparePage"),
  }),
  createRoute({
    path: "/runs/$id",
    params: { parse: ({ id }) => ({ id: Number(id) }), stringify: ({ id }) => ({ id: String(id) }) },
    ...definePage(() => import("./runs/run.tsx"), "RunPage"),
  }),
  createRoute({ path: "/ips", validateSearch: parseFilter, ...definePage(importListPages, "QueuePage") }),
  createRoute({ path: "/ips/$ip", ...definePage(importAddressPages, "QueuedAddressPage") }),
  createRoute({
    path: "/registry",
    validateSearch: parseFilter,
    ...definePage(importListPages, "RegistryPage"),
  }),
  createRoute({
    path: "/registry/$ip",
    validateSearch: parseRunFilter,
    ...definePage(importAddressPages, "RegisteredAddressPage"),
  }),
  createRoute({
    path: "/map",
    validateSearch: parseMapSearch,
    ...definePage(() => import("./map/map.tsx"), "MapPage"),
  }),
  createRoute({
    path: "/analytics",
    validateSearch: parseRunFilter,
    ...definePage(() => import("./analytics/analytics.tsx"), "AnalyticsPage"),
  }),
  createRoute({ path: "/fleet", ...definePage(() => import("./fleet/fleet.tsx"), "FleetPage") }),
  createRoute({ path: "/healing", ...definePage(() => import("./healing/healing.tsx"), "HealingPage") }),
  createRoute({ path: "/doctor", ...definePage(() => import("./doctor/doctor.tsx"), "DoctorPage") }),
  createRoute({
    path: "/events",
    validateSearch: parseEventFilter,
    ...definePage(() => import("./events/events.tsx"), "EventsPage"),
  }),
  createRoute({ path: "/profiles", ...definePage(() => import("./profiles/profiles.tsx"), "ProfilesPage") }),
  createRoute({ path: "/settings", ...definePage(() => import("./settings/settings.tsx"), "SettingsPage") }),
  createRoute({ path: "/access", ...definePage(() => import("./access/access.tsx"), "AccessPage") }),
]);

export const router = createRouter({
  routeTree,
  defaultPreload: "intent",
  defaultPendingComponent: Loading,
  defaultNotFoundComponent: NotFoundPage,
  defaultErrorComponent: ErrorPage,
});

declare module "@tanstack/react-router" {
  interface Register {
    router: typeof router;
  }
}
