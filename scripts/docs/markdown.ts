import type { z } from "zod";

export type Schema = z.core.JSONSchema.JSONSchema;

export const formatCode = (value: unknown): string =>
  `\`${typeof value === "object" ? JSON.stringify(value) : value}\``;

export const renderTable = (headers: string[], rows: string[][]): string =>
  [headers, headers.map(() => "---"), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
    .join("\n");

const getItemSchema = ({ items }: Schema): Schema =>
  typeof items === "object" && !Array.isArray(items) ? items : {};

function describeValues(option: Schema): string {
  if (option.enum) return option.enum.map(formatCode).join(", ");
  if (option.minimum !== undefined) return `${option.minimum} to ${option.maximum}`;
  if (option.type === "boolean") return "`true`, `false`";
  const choices = option.type === "array" && getItemSchema(option).enum;
  if (choices) return `list of ${choices.map(formatCode).join(", ")}`;
  if (option.type === "array") return option.maxItems ? `list of up to ${option.maxItems}` : "list";
  if (option.format === "uri") return "URL";
  return option.type === "string" || option.anyOf?.[0]?.type === "string" ? "text" : "section";
}

/** Builds a row for each property that `isIncluded` accepts, and for its nested properties, such as `tls.cert`. */
export function buildOptionRows(
  { properties = {}, required = [] }: Schema,
  isIncluded: (name: string) => boolean = () => true,
  prefix = "",
): string[][] {
  return Object.entries(properties).flatMap(([name, option]) => {
    if (typeof option === "boolean" || !isIncluded(prefix + name)) return [];
    const noDefaultText = required.includes(name) ? "must be given" : "none";
    const defaultText = option.default === undefined ? noDefaultText : formatCode(option.default);
    return [
      [formatCode(prefix + name), describeValues(option), defaultText, option.description ?? ""],
      ...buildOptionRows(option, isIncluded, `${prefix}${name}.`),
      ...buildOptionRows(getItemSchema(option), isIncluded, `${prefix}${name}[].`),
    ];
  });
}

export const renderOptionsTable = (firstHeader: string, rows: string[][]): string =>
  renderTable([firstHeader, "Values", "Default", "Meaning"], rows);
