/** Renders data from agents and remote hosts as plain text, never as markup. */
import { Button } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { tCommon } from "../i18n/common.ts";
import { DescriptionList } from "./layout.tsx";

export function formatValue(value: unknown): string {
  if (Array.isArray(value)) return value.map(formatValue).join(", ");
  return typeof value === "object" && value !== null ? `(${formatPairs(value)})` : String(value ?? "");
}

/** Formats each non-empty value as `key=value`. */
export const formatPairs = (object: object): string =>
  Object.entries(object)
    .map(([key, value]) => [key, formatValue(value)])
    .flatMap(([key, text]) => (text ? `${key}=${text}` : []))
    .join(" ");

export const Evidence = ({ data }: { data: object }) => (
  <DescriptionList
    items={Object.entries(data).map(([key, value]) => [
      key,
      formatValue(value) && <code key={key}>{formatValue(value)}</code>,
    ])}
  />
);

/** Copyable text. The copy button is hidden over plain HTTP, where the Clipboard API is unavailable. */
export function Snippet({ text }: { text: string }) {
  const { copy, copied } = useClipboard();
  return (
    <div className="snippet">
      <pre>{text}</pre>
      {window.isSecureContext && (
        <Button variant="default" size="compact-xs" onClick={() => copy(text)}>
          {tCommon(copied ? "copied" : "copy")}
        </Button>
      )}
    </div>
  );
}
