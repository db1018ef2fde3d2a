import type { Outputs } from "../api/client.ts";
import { defineTexts } from "../i18n/texts.ts";
import { AddressLink } from "../ui/links.tsx";
import { tState } from "../ui/results.tsx";
import { t as tFleet } from "./texts.ts";

export type Validator = Outputs["validators"]["drain"];

export interface ValidatorSlot {
  validator: Validator;
  slot: Validator["slots"][number];
}

/** An empty slot is labelled free only if it can accept an address. */
function describeEmptySlot({ validator, slot }: ValidatorSlot): string {
  if (validator.drained) return tFleet("drained");
  return validator.working && !slot.blocked ? t("free") : tFleet("notWorking");
}

export function HeldAddress(props: ValidatorSlot) {
  const { attempt } = props.slot;
  const isTest = attempt?.purpose === "test";
  return (
    <span className="slot-address">
      {attempt && isTest && <AddressLink address={attempt.address} />}
      {attempt && !isTest && <span className="numeric">{attempt.address}</span>}
      <span className="muted">
        {!attempt || attempt.state === "closed" ? describeEmptySlot(props) : tState(attempt.state)}
        {attempt && !isTest && ` · ${t(attempt.purpose === "stray" ? "orphaned" : "control")}`}
      </span>
    </span>
  );
}

const t = defineTexts({
  free: ["Free", "Свободен"],
  control: ["control", "контроль"],
  orphaned: ["stray", "запоздавшая привязка"],
});
