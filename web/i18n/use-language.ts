import i18next from "i18next";
import { useSyncExternalStore } from "react";
import { getLanguage } from "./texts.ts";

function subscribe(onChange: () => void) {
  i18next.on("languageChanged", onChange);
  return () => void i18next.off("languageChanged", onChange);
}

/** Re-renders the calling component when the language changes, preserving its state. */
export const useLanguage = () => useSyncExternalStore(subscribe, getLanguage);
