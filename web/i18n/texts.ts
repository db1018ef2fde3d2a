/** Translations are defined next to their component; the `Text` type requires both languages. */
import i18next from "i18next";

export const LANGUAGES = { en: "English", ru: "Русский" } as const;
export type Language = keyof typeof LANGUAGES;

type Text =
  | readonly [en: string, ru: string]
  | { en: readonly [one: string, other: string]; ru: readonly [one: string, few: string, many: string] };

const STORAGE_KEY = "ipvet-language";
const PLURAL_FORMS = { en: ["one", "other"], ru: ["one", "few", "many"] };

const isLanguage = (code: string | undefined): code is Language => Object.hasOwn(LANGUAGES, code ?? "");
export const getLanguage = () => i18next.language as Language;

export function setLanguage(code: Language): void {
  localStorage.setItem(STORAGE_KEY, code);
  void i18next.changeLanguage(code);
}

i18next.on("languageChanged", (code) => {
  document.documentElement.lang = code;
});
void i18next.init({
  lng:
    [localStorage.getItem(STORAGE_KEY), ...navigator.languages]
      .map((tag) => tag?.split("-")[0])
      .find(isLanguage) ?? "en",
  resources: {},
  initAsync: false,
  // React already escapes rendered text.
  interpolation: { escapeValue: false },
});

let namespaceCount = 0;

/** `{{name}}` interpolates a value, `{{name, number}}` formats it, and `count` selects the plural form. */
export function defineTexts<Key extends string>(texts: Record<Key, Text>) {
  const ns = String(namespaceCount++);
  for (const [key, text] of Object.entries<Text>(texts)) {
    for (const [index, code] of (["en", "ru"] as const).entries()) {
      const forms =
        "en" in text
          ? text[code].map((form, formIndex) => [`${key}_${PLURAL_FORMS[code][formIndex]}`, form])
          : [[key, text[index]]];
      i18next.addResources(code, ns, Object.fromEntries(forms));
    }
  }
  const translate = (key: Key, values: Record<string, string | number> = {}): string =>
    i18next.t(key, { ns, count: values.count as number | undefined, replace: values });
  const hasKey = (code: string): code is Key => Object.hasOwn(texts, code);
  /** Returns `code` unchanged if it has no translation. */
  const tOrKey = (code: string) => (hasKey(code) ? translate(code) : code);
  const keys = Object.keys(texts) as Key[];
  /** Returns the options of a select input. */
  const getOptions = () => keys.map((value) => ({ value, label: translate(value) }));
  return Object.assign(translate, { hasKey, tOrKey, keys, getOptions });
}
