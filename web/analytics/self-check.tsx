import { Link } from "@tanstack/react-router";
import type { Outputs } from "../api/client.ts";
import { useStatus, useValidators } from "../api/queries.ts";
import { EvidenceButton, formatNotice } from "../fleet/notices.tsx";
import { tCommon } from "../i18n/common.ts";
import { formatNumber } from "../i18n/format.ts";
import { defineTexts } from "../i18n/texts.ts";
import { Panel } from "../ui/layout.tsx";
import { ShareBar } from "../ui/results.tsx";
import { Tag } from "../ui/severity.tsx";
import { Table } from "../ui/table.tsx";

type Row = Outputs["analytics"]["summary"]["validators"][number];

const formatSeenAddresses = ({ seen }: Row) =>
  seen.map(({ address, count }) => `${address ?? tCommon("noResponse")} ×${formatNumber(count)}`).join(", ");

export function SelfCheckByValidator({ rows, runId }: { rows: Row[]; runId?: number }) {
  const notices = useStatus().data?.notices;
  const validators = useValidators().data?.items;

  const maxPassedElsewhere = Math.max(1, ...rows.map((row) => row.passed_elsewhere));
  // A single failure among many passes is noise and does not make a validator suspect.
  const isSuspect = ({ passed_elsewhere, failures, self_checks }: Row) =>
    passed_elsewhere >= maxPassedElsewhere / 2 && (passed_elsewhere > 1 || failures === self_checks);

  const findNotice = ({ validator_id }: Row) =>
    notices?.find(({ kind, subject }) => kind === "validator_self_check" && subject === validator_id);

  function formatEvidence(row: Row): string {
    const { validator_id, self_checks, failures, passed_elsewhere } = row;
    const validator = validators?.find(({ id }) => id === validator_id);
    const notice = findNotice(row);
    const sections = [
      t("report", { validator_id, self_checks, failures, passed_elsewhere, seen: formatSeenAddresses(row) }),
      validator && `port_id: ${validator.port_id}\nserver_id: ${validator.server_id ?? "-"}`,
      notice && formatNotice(notice),
    ];
    return sections.filter(Boolean).join("\n\n");
  }

  return (
    <Panel title={t("title")} note={t("note")}>
      <Table
        responsive
        label={t("title")}
        rows={rows}
        getKey={(row) => row.validator_id}
        getSeverity={(row) => (isSuspect(row) && findNotice(row) ? "error" : undefined)}
        fallback={t("none")}
        columns={[
          {
            title: tCommon("validator"),
            render: (row) => (
              <>
                <strong>{row.validator_id}</strong>{" "}
                {isSuspect(row) && (
                  <Tag severity={findNotice(row) ? "error" : "neutral"}>
                    {t(findNotice(row) ? "suspect" : "dismissed")}
                  </Tag>
                )}
              </>
            ),
          },
          {
            title: t("failures"),
            kind: "number",
            render: ({ validator_id, failures, self_checks }) => {
              const text = tCommon("outOf", { value: failures, total: self_checks });
              if (!failures) return text;
              return (
                <Link to="/registry" search={{ run_id: runId, validator: validator_id }}>
                  {text}
                </Link>
              );
            },
          },
          {
            title: t("share"),
            kind: "bar",
            secondary: true,
            render: (row) => <ShareBar severity="error" value={row.failures} total={row.self_checks} />,
          },
          {
            title: t("passedElsewhere"),
            kind: "number",
            render: (row) => formatNumber(row.passed_elsewhere),
          },
          { title: t("seen"), kind: "text", render: formatSeenAddresses },
          {
            title: tCommon("actions"),
            kind: "actions",
            render: (row) => row.failures > 0 && <EvidenceButton text={formatEvidence(row)} />,
          },
        ]}
      />
    </Panel>
  );
}

const t = defineTexts({
  title: ["Self-check by validator", "Self-check по валидаторам"],
  note: [
    "When addresses fail on one validator and then pass on another, the fault is that validator's. “Failures” counts them all, a shared outage's too. “Then passed elsewhere” leaves an outage out, and decides who is suspect.",
    "Если адреса проваливаются на одном валидаторе, а на другом проходят, дело в валидаторе. В «Провалы» входят все случаи, в том числе при общем сбое. В «Затем прошли на других» общий сбой не входит, и подозрение строится на этом числе.",
  ],
  none: ["No self-check has run yet.", "Self-check ещё не выполнялся."],
  suspect: ["Suspect", "Под подозрением"],
  dismissed: ["Was suspect", "Был под подозрением"],
  failures: ["Failures", "Провалы"],
  share: ["Share failed", "Доля провалов"],
  passedElsewhere: ["Then passed elsewhere", "Затем прошли на других"],
  seen: ["The echo saw", "Echo-сервис увидел"],
  report: [
    "Validator {{validator_id}}: traffic was not seen to leave by the floating IP that was attached to it.\nFailed self-checks: {{failures}} of {{self_checks}}. Addresses that then passed on another validator: {{passed_elsewhere}}.\nSource address seen from outside: {{seen}}",
    "Валидатор {{validator_id}}: не подтвердилось, что трафик выходит с привязанного к нему плавающего IP.\nПровалов self-check: {{failures}} из {{self_checks}}. Адресов, которые затем прошли на другом валидаторе: {{passed_elsewhere}}.\nАдрес источника, видимый снаружи: {{seen}}",
  ],
});
