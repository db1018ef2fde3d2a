import { NativeSelect } from "@mantine/core";
import { Link } from "@tanstack/react-router";
import type { Outputs } from "../api/client.ts";
import { useRecentRuns } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";

export type Run = Outputs["runs"]["get"];
export const getRunTitle = ({ id, name }: Pick<Run, "id" | "name">) => name || tCommon("runNumber", { id });

export const AddressLink = ({ address, runId }: { address: string; runId?: number }) => (
  <Link to="/registry/$ip" params={{ ip: address }} search={{ run_id: runId }}>
    <span className="numeric">{address}</span>
  </Link>
);

export const RunLink = ({ id, name = null }: { id: number; name?: string | null }) => (
  <Link to="/runs/$id" params={{ id }}>
    {getRunTitle({ id, name })}
  </Link>
);

interface SelectFilterProps {
  label: string;
  value: string | undefined;
  options: { value: string; label: string }[];
  emptyLabel?: string;
  onChange(value: string | undefined): void;
}

/** A `value` that is missing from `options`, such as a removed validator's id, is added as an option. */
export function SelectFilter(props: SelectFilterProps) {
  const { label, value, options, emptyLabel = tCommon("any"), onChange } = props;
  const extraOptions = value && !options.some((option) => option.value === value) ? [value] : [];
  return (
    <NativeSelect
      size="xs"
      label={label}
      value={value ?? ""}
      data={[{ value: "", label: emptyLabel }, ...options, ...extraOptions]}
      onChange={(event) => onChange(event.currentTarget.value || undefined)}
    />
  );
}

export function RunSelect(props: {
  label?: string;
  emptyLabel?: string;
  value: number | undefined;
  onChange(id: number | undefined): void;
}) {
  const runs = useRecentRuns().data?.items ?? [];
  return (
    <SelectFilter
      label={props.label ?? tCommon("run")}
      emptyLabel={props.emptyLabel}
      value={props.value?.toString()}
      options={runs.map(({ id, name }) => ({
        value: String(id),
        label: name ? `${id} · ${name.slice(0, 40)}` : getRunTitle({ id, name }),
      }))}
      onChange={(id) => props.onChange(id ? Number(id) : undefined)}
    />
  );
}
