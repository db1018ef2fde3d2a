import { CloseButton } from "@mantine/core";
import { useSyncExternalStore } from "react";
import { tCommon } from "../i18n/common.ts";
import { ErrorBanner, type ErrorLike } from "./query-view.tsx";
import { Banner } from "./severity.tsx";

const TOAST_TIMEOUT_MS = 6000;

let currentMessage: string | ErrorLike | null = null;
let timer: number | undefined;
const listeners = new Set<() => void>();

/** A success message closes after TOAST_TIMEOUT_MS; an error stays until it is closed or replaced. */
export function showToast(message: typeof currentMessage): void {
  currentMessage = message;
  clearTimeout(timer);
  if (typeof message === "string") timer = window.setTimeout(() => showToast(null), TOAST_TIMEOUT_MS);
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export function Toasts() {
  const message = useSyncExternalStore(subscribe, () => currentMessage);
  const closeButton = <CloseButton size="sm" aria-label={tCommon("close")} onClick={() => showToast(null)} />;
  return (
    <div className="toasts" aria-live="polite">
      {typeof message === "string" ? (
        <Banner severity="success" role="status" actions={closeButton}>
          {message}
        </Banner>
      ) : (
        <ErrorBanner error={message} actions={closeButton} />
      )}
    </div>
  );
}
