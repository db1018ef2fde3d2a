import { useQuery } from "@tanstack/react-query";
import { getLanguage } from "../i18n/texts.ts";
import { MAX_PAGE, type Outputs, trpc } from "./client.ts";

export type Identity = NonNullable<Outputs["auth"]["me"]>;
export const ROLES = ["viewer", "operator", "admin"] as const satisfies Identity["role"][];

export const useIdentity = () => useQuery(trpc.auth.me.queryOptions());
export const useStatus = () => useQuery(trpc.status.get.queryOptions());
export const useValidators = () => useQuery(trpc.validators.list.queryOptions(MAX_PAGE));
export const useSites = () => useQuery(trpc.probers.list.queryOptions(MAX_PAGE));
export const useRecentRuns = () => useQuery(trpc.runs.list.queryOptions({ limit: 100 }));
export const useProfiles = () => useQuery(trpc.profiles.list.queryOptions(MAX_PAGE));

export const hasRole = (identity: Identity, role: Identity["role"]) =>
  ROLES.indexOf(identity.role) >= ROLES.indexOf(role);

/** Controls visibility only; the server enforces authorization. */
export function useHasRole(role: Identity["role"]): boolean {
  const { data } = useIdentity();
  return !!data && hasRole(data, role);
}

/** Localizes a reason code. An unknown code, such as one from a third-party agent, is returned unchanged. */
export function useFormatReason(): (code: string) => string {
  const { data } = useQuery(trpc.status.reasons.queryOptions());
  return (code) => data?.[code]?.[getLanguage()] ?? code;
}
