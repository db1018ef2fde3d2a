/** `ipvet/client`: the typed tRPC client. */
import {
  createTRPCClient,
  httpLink,
  httpSubscriptionLink,
  isTRPCClientError,
  splitLink,
  type TRPCClient,
  type TRPCClientError,
} from "@trpc/client";
import type { inferRouterInputs, inferRouterOutputs } from "@trpc/server";
import { EventSource, type FetchLike } from "eventsource";
import type { AppRouter } from "../server/api/router-type.ts";
import { createFileLink } from "../shared/file-link.ts";
import { parseServerUrl } from "../shared/server-url.ts";

export type { AppRouter };
export type Client = TRPCClient<AppRouter>;
/** As in `Inputs["runs"]["create"]`. */
export type Inputs = inferRouterInputs<AppRouter>;
export type Outputs = inferRouterOutputs<AppRouter>;

export interface ClientOptions {
  /** Such as `https://ipvet.example.org`. */
  server: string;
  token: string;
  /** Allows plain HTTP beyond loopback. */
  insecure?: boolean | undefined;
}

/** Calls are not batched: a long poll would delay its batch, and only an unbatched call may send a large list. */
export function createClient({ server, token, insecure }: ClientOptions): Client {
  const url = `${parseServerUrl(server, insecure)}/trpc`;
  const headers = { authorization: `Bearer ${token}` };
  const fetchWithToken: FetchLike = (target, init) =>
    fetch(target, { ...init, headers: { ...init.headers, ...headers } });
  return createTRPCClient<AppRouter>({
    links: [
      createFileLink(url, headers),
      splitLink({
        condition: ({ type }) => type === "subscription",
        true: httpSubscriptionLink({ url, EventSource, eventSourceOptions: { fetch: fetchWithToken } }),
        false: httpLink({ url, headers }),
      }),
    ],
  });
}

/** Such an error has the API's code in `data.error_code`, and no `data` if the server did not respond. */
export const isClientError = (error: unknown): error is TRPCClientError<AppRouter> =>
  isTRPCClientError(error);
