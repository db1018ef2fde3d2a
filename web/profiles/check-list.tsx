import { useQuery } from "@tanstack/react-query";
import { tCheck } from "../addresses/checks.tsx";
import { type Outputs, trpc } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { formatValue } from "../ui/evidence.tsx";
import { Table } from "../ui/table.tsx";

export type Profile = Outputs["profiles"]["list"]["items"][number];
export type CheckKind = Outputs["profiles"]["kinds"]["kinds"][number];

const MAX_OPTION_LENGTH = 80;

const formatOption = ([key, value]: [string, unknown]) =>
  `${key}=${formatValue(value).slice(0, MAX_OPTION_LENGTH)}`;

export const useKinds = () => useQuery(trpc.profiles.kinds.queryOptions());

export const describeProfile = ({ name, built_in, description }: Profile) =>
  built_in && tBuiltIn.hasKey(name) ? tBuiltIn(name) : description;

export function CheckList({ checks }: Pick<Profile, "checks">) {
  const kinds = useKinds().data?.kinds;
  if (checks.length === 0) return null;
  return (
    <Table
      label={t("checks")}
      rows={checks}
      getKey={({ id }) => id}
      columns={[
        { title: tCommon("name"), render: ({ id }) => <strong>{id}</strong> },
        { title: t("kind"), render: ({ kind, level }) => `${kind} · ${tCheck(level)}`, secondary: true },
        {
          title: t("passes"),
          kind: "text",
          render: ({ id: _id, level: _level, kind, ...options }) => (
            <>
              <p>{kinds?.find(({ name }) => name === kind)?.summary[getLanguage()]}</p>
              <code className="muted">{Object.entries(options).map(formatOption).join(" ")}</code>
            </>
          ),
        },
      ]}
    />
  );
}

const tBuiltIn = defineTexts({
  "self-check": [
    "Traffic leaves by the address. No other check.",
    "Трафик выходит с адреса. Других проверок нет.",
  ],
  general: [
    "Traffic leaves by the address, and every site reaches it.",
    "Трафик выходит с адреса, и он доступен со всех площадок.",
  ],
  mail: [
    "As general, and the address has a reverse name that resolves back to it.",
    "Как general, и у адреса есть обратное имя, которое разрешается в него же.",
  ],
});

const t = defineTexts({
  checks: ["Checks", "Проверки"],
  kind: ["Kind", "Вид"],
  passes: ["Passes when", "Условие"],
});
