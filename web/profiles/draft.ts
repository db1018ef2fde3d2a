/** Converts between a check's form values and its API representation, using its kind's JSON Schema. */

export interface Option {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  maxLength?: number;
  items?: Option;
}

export interface OptionsSchema {
  properties?: Record<string, Option>;
  required?: string[];
}

export type FormValues = Record<string, string>;

export const toFormValues = (check: object): FormValues =>
  Object.fromEntries(Object.entries(check).map(([key, value]) => [key, [value].flat().join(", ")]));

/** Unparsable text is sent as a string, so that the server's validation error names the option. */
function parseOption(text: string, { type, items = {} }: Option): unknown {
  if (type === "array") return (text.match(/[^\s,]+/g) ?? []).map((item) => parseOption(item, items));
  if (type === "boolean") return text === "true";
  const isNumeric = type === "number" || type === "integer";
  return isNumeric && /^\s*-?\d+(\.\d+)?\s*$/.test(text) ? Number(text) : text;
}

/** Empty fields are omitted, so that their defaults apply. */
export const fromFormValues = (values: FormValues, schema: OptionsSchema): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(schema.properties ?? {}).flatMap(([key, option]) =>
      values[key] ? [[key, parseOption(values[key], option)]] : [],
    ),
  );
