import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import {
  createTRPCClient,
  httpBatchStreamLink,
  httpLink,
  httpSubscriptionLink,
  isTRPCClientError,
  splitLink,
} from "@trpc/client";
import type { inferRouterInputs, inferRouterOutputs } from "@trpc/server";
import { createTRPCOptionsProxy } from "@trpc/tanstack-react-query";
import type { AppRouter } from "../../server/api/router-type.ts";

export type Inputs = inferRouterInputs<AppRouter>;
export type Outputs = inferRouterOutputs<AppRouter>;

/** When a query refetches after a server change: immediately, every few seconds, or never. */
export type RefreshRate = "live" | "slow" | "never";

/** Page size for lists without pagination, such as the fleet. */
export const MAX_PAGE = { limit: 1000 };

const url = "/trpc";
export const api = createTRPCClient<AppRouter>({
  links: [
    splitLink({
      condition: ({ type }) => type === "query",
      true: httpBatchStreamLink({ url, maxItems: 20 }),
      // Mutations are not batched: only their own routes accept a body as large as an address list.
      false: splitLink({
        condition: ({ type }) => type === "mutation",
        true: httpLink({ url }),
        false: httpSubscriptionLink({ url }),
      }),
    }),
  ],
});

/** Undefined if the server did not respond. */
export const getErrorCode = (error: unknown) =>
  isTRPCClientError<AppRouter>(error) ? error.data?.error_code : undefined;

export function handleUnauthorized(error: unknown): void {
  if (getErrorCode(error) === "unauthorized") void queryClient.invalidateQueries(trpc.auth.me.queryFilter());
}

export const refreshQueries = (...rates: RefreshRate[]): Promise<void> =>
  queryClient.invalidateQueries({
    predicate: ({ meta }) => rates.includes((meta?.refreshRate ?? "live") as RefreshRate),
  });

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: handleUnauthorized }),
  mutationCache: new MutationCache({
    onError: handleUnauthorized,
    onSuccess: () => void refreshQueries("live", "slow"),
  }),
  defaultOptions: {
    // The server may be on localhost, so send requests even when the browser is offline.
    queries: {
      networkMode: "always",
      staleTime: 1000,
      retry: (failureCount, error) => failureCount < 1 && !getErrorCode(error),
    },
    mutations: { networkMode: "always" },
  },
});

export const trpc = createTRPCOptionsProxy<AppRouter>({ client: api, queryClient });

const { analytics, registry, runs, status, profiles } = trpc;
for (const expensiveQuery of [analytics, registry.count, runs.compare, runs.changes])
  queryClient.setQueryDefaults(expensiveQuery.pathKey(), { meta: { refreshRate: "slow" } });
for (const query of [status.reasons, profiles.kinds, runs.profile])
  queryClient.setQueryDefaults(query.pathKey(), { meta: { refreshRate: "never" }, staleTime: Infinity });
