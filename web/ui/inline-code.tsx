import { tCommon } from "../i18n/common.ts";

/** Renders the backtick-delimited parts of `text` as `<code>`. */
export const InlineCodeText = ({ text }: { text: string }) =>
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts are never reordered
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));

/** Renders a server error (always English), replacing CLI flags and commands with the equivalent controls. */
export function ServerError({ text }: { text: string }) {
  const message = text
    .replace(/`?--column\b`?/g, `the field “${tCommon("column")}”`)
    .replace(
      /`ipvet fleet add`|`?ipvet fleet add ID --port PORT`?/g,
      `the button “${tCommon("addValidator")}”`,
    );
  return (
    <span lang="en">
      <InlineCodeText text={message} />
    </span>
  );
}
