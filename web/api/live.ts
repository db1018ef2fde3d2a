import { useDocumentVisibility } from "@mantine/hooks";
import { useSubscription } from "@trpc/tanstack-react-query";
import { useEffect, useState } from "react";
import { handleUnauthorized, type RefreshRate, refreshQueries, trpc } from "./client.ts";

const STALE_AFTER_MS = 2000;
const RECONNECT_MS = 3000;

/** Runs one refresh at a time, `cooldownMs` apart. Calls made meanwhile coalesce into the next refresh. */
function createRefresher(rate: RefreshRate, cooldownMs: number) {
  let [isRunning, isPending] = [false, false];
  return async () => {
    isPending = true;
    if (isRunning) return;
    isRunning = true;
    while (isPending) {
      isPending = false;
      await refreshQueries(rate);
      await new Promise((resolve) => setTimeout(resolve, cooldownMs));
    }
    isRunning = false;
  };
}

const refreshers = [createRefresher("live", 250), createRefresher("slow", 4000)];

/** Refetches queries on server changes. `stale` is true after STALE_AFTER_MS without a connection. */
export function useLiveUpdates(): { stale: boolean } {
  // Browsers allow six connections per host, so a hidden tab closes its subscription.
  const enabled = useDocumentVisibility() === "visible";
  const { status, reset } = useSubscription(
    trpc.status.live.subscriptionOptions(undefined, {
      enabled,
      onData: () => void Promise.all(refreshers.map((refresh) => refresh())),
      onError: handleUnauthorized,
    }),
  );

  // tRPC reconnects after a network failure, but not after an error response or a graceful shutdown.
  const isClosed = enabled && (status === "error" || status === "idle");
  useEffect(() => {
    if (!isClosed) return;
    const timer = setInterval(reset, RECONNECT_MS);
    return () => clearInterval(timer);
  }, [isClosed, reset]);

  const isDisconnected = enabled && status !== "pending";
  const [stale, setStale] = useState(false);
  useEffect(() => {
    if (!isDisconnected) return setStale(false);
    const timer = setTimeout(setStale, STALE_AFTER_MS, true);
    return () => clearTimeout(timer);
  }, [isDisconnected]);
  return { stale };
}
