import { Group } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, useParams, useSearch } from "@tanstack/react-router";
import { getAddressBlock } from "../../shared/address.ts";
import { WAIT_MESSAGES } from "../../shared/reasons.ts";
import { api, type Outputs, trpc } from "../api/client.ts";
import { useFormatReason } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts, getLanguage } from "../i18n/texts.ts";
import { ActionButton } from "../ui/action.tsx";
import { ButtonLink, DescriptionList, EmptyState, Page, Panel, Timestamp } from "../ui/layout.tsx";
import { RunLink } from "../ui/links.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { getResultSeverity, type Result, ResultTag, tResult, tState } from "../ui/results.tsx";
import { Banner } from "../ui/severity.tsx";
import { Attempts, type Cycle } from "./attempts.tsx";
import { Checks, getCheckTitle } from "./checks.tsx";
import { DeleteAll, describeRecheck, RecheckAll } from "./selection.tsx";

type QueueRow = Outputs["ips"]["get"];

/** Headlines for reason codes whose `fail` or `pass` result is only weak evidence. */
const HEADLINES: Record<string, "unrouted" | "unverified" | "serverCheckOnly" | "notRetested"> = {
  self_check_ceiling: "unrouted",
  retries_exhausted: "unverified",
  desk_checks_passed: "serverCheckOnly",
  failure_not_retested: "notRetested",
};

type VerdictProps = {
  ip: string;
  cycle?: Cycle;
  row?: QueueRow;
  failedOn: string[];
  previous: Result | null;
};

/** Shows the result and its cause or, while there is no result, the address's progress. */
function Verdict({ ip, cycle, row, failedOn, previous }: VerdictProps) {
  const formatReason = useFormatReason();
  const isControl = useQuery(trpc.settings.get.queryOptions()).data?.control_addresses.includes(ip);
  const { result = null, reason = null } = cycle ?? {};
  const failedChecks = cycle?.checks.filter(({ status }) => status === "fail").map(getCheckTitle) ?? [];
  const progress = row?.waiting
    ? WAIT_MESSAGES[row.waiting.reason][getLanguage()]
    : row?.validator_id && t("attachedTo", { validator: row.validator_id, state: tState(row.state) });
  const headline = HEADLINES[reason ?? ""];
  return (
    <Banner severity={headline && result !== "fail" ? "warning" : getResultSeverity(result)}>
      <p className="lead">
        <strong>{t(headline ?? result ?? "open")}</strong> {reason ? formatReason(reason) : progress}
      </p>
      {!result && previous && <p>{t("previousResult", { result: tResult(previous) })}</p>}
      {isControl && <p>{t("control")}</p>}
      {failedChecks.length > 0 && <p>{t("failedChecks", { checks: failedChecks.join(", ") })}</p>}
      {failedOn.length > 0 && <p>{t("failedOn", { validators: failedOn.join(", ") })}</p>}
      {!!row?.excluded_validators.length && (
        <p>{t("excluded", { validators: row.excluded_validators.join(", ") })}</p>
      )}
    </Banner>
  );
}

function CycleEvidence({ cycle }: { cycle: Cycle }) {
  if (cycle.checks.length > 0) return <Checks checks={cycle.checks} />;
  const messageKey = cycle.result === "pass" ? "selfCheckOnly" : "noChecks";
  return <EmptyState>{t(cycle.pruned ? "pruned" : messageKey)}</EmptyState>;
}

const CycleDetails = ({ cycle, row }: { cycle: Cycle; row?: QueueRow }) => (
  <div className="columns">
    <Panel title={t("checks")}>
      <CycleEvidence cycle={cycle} />
    </Panel>
    <Panel title={t("attempts")}>
      <DescriptionList
        items={[
          [tCommon("result"), <ResultTag key="result" result={cycle.result} state={row?.state} />],
          [tCommon("run"), <RunLink key="run" id={cycle.run_id} />],
          [tCommon("profile"), cycle.profile],
          [t("submitted"), <Timestamp key="at" at={cycle.submitted_at} />],
          [tCommon("finished"), cycle.finished_at && <Timestamp key="at" at={cycle.finished_at} />],
          [t("selfCheckFailures"), cycle.sc_failures || null],
          [t("retries"), cycle.retry_count || null],
        ]}
      />
      <Attempts attempts={cycle.attempts} />
    </Panel>
  </div>
);

function OtherCycle({ cycle }: { cycle: Cycle }) {
  const formatReason = useFormatReason();
  return (
    <div>
      <Group gap="xs" mb={4}>
        <ResultTag result={cycle.result} />
        <RunLink id={cycle.run_id} />
        <Timestamp muted at={cycle.finished_at} />
      </Group>
      <details>
        <summary>{formatReason(cycle.reason ?? "")}</summary>
        <div className="columns" style={{ marginTop: "0.75rem" }}>
          <CycleEvidence cycle={cycle} />
          <Attempts attempts={cycle.attempts} />
        </div>
      </details>
    </div>
  );
}

function Address({ ip, runId, inQueue }: { ip: string; runId?: number; inQueue?: boolean }) {
  const history = useQuery(trpc.registry.get.queryOptions({ ip, run_id: runId }));
  // Use `ips.list` because `ips.get` fails for an address that is no longer in the queue.
  const queue = useQuery(trpc.ips.list.queryOptions({ prefix: ip, run_id: runId, limit: 1 }));
  const row = queue.data?.items[0];
  const query = queue.data ? history : { ...queue, data: undefined, error: history.error ?? queue.error };
  const actions = history.data && (
    <>
      {row?.state === "queued" && (
        <ActionButton
          label={t("moveToFront")}
          minRole="operator"
          action={() => api.ips.moveToFront.mutate({ ip })}
          formatSuccess={() => t("moved")}
        />
      )}
      {runId && (!row || row.state === "done") ? (
        <RecheckAll selection={{ source: "registry", run_id: runId, prefix: ip }} count={1} />
      ) : (
        <ActionButton
          label={tCommon("recheck")}
          minRole="operator"
          action={() => api.ips.recheck.mutate({ ip })}
          formatSuccess={describeRecheck}
        />
      )}
      {row && <DeleteAll selection={{ source: "queue", prefix: ip }} count={1} />}
      <ButtonLink variant="default" to="/map" search={{ block: getAddressBlock(ip) }}>
        {tCommon("map")}
      </ButtonLink>
      <ButtonLink variant="default" to="/events" search={{ address: ip }}>
        {tCommon("events")}
      </ButtonLink>
    </>
  );
  const note = (inQueue || runId) && (
    <>
      {runId ? t("runScope", { id: runId }) : t(queue.data && !row ? "notQueued" : "queueScope")}{" "}
      <Link to="/registry/$ip" params={{ ip }} search={{}}>
        {t("fullHistory")}
      </Link>
    </>
  );

  return (
    <Page title={ip} note={note || t("registryScope")} actions={actions}>
      <QueryView query={query}>
        {({ cycles, self_check_failed_on, run_id, finished_at, result }) => {
          // The effective result may come from an earlier cycle, for example if the latest was cancelled.
          const isEffective = (item: Cycle) =>
            item.finished_at === null || (item.run_id === run_id && item.finished_at === finished_at);
          const cycle = (inQueue ? undefined : cycles.find(isEffective)) ?? cycles[0];
          const otherCycles = cycles.filter((item) => item !== cycle);
          return (
            <>
              <Verdict
                ip={ip}
                cycle={cycle}
                row={row}
                previous={runId ? null : result}
                failedOn={inQueue && row ? row.self_check_failed_on : self_check_failed_on}
              />
              {cycle && <CycleDetails cycle={cycle} row={row} />}
              {otherCycles.length > 0 && (
                <Panel title={t(cycle === cycles[0] ? "earlierCycles" : "otherCycles")}>
                  <div className="rows">
                    {otherCycles.map((item) => (
                      <OtherCycle key={item.id} cycle={item} />
                    ))}
                  </div>
                </Panel>
              )}
            </>
          );
        }}
      </QueryView>
    </Page>
  );
}

export const QueuedAddressPage = () => <Address ip={useParams({ from: "/ips/$ip" }).ip} inQueue />;

export function RegisteredAddressPage() {
  const from = "/registry/$ip";
  return <Address ip={useParams({ from }).ip} runId={useSearch({ from }).run_id} />;
}

const t = defineTexts({
  pass: ["Fit for customers.", "Можно выдавать клиентам."],
  serverCheckOnly: ["Not proved in the cloud.", "В облаке не подтверждён."],
  notRetested: [
    "Fit only by what was checked this time.",
    "Годен только по тому, что проверялось в этот раз.",
  ],
  partial: ["Fit, with a reservation.", "Можно выдавать, но с оговоркой."],
  fail: ["Not fit, and the fault is the address's own.", "Выдавать нельзя, и причина в самом адресе."],
  unrouted: [
    "Could not be verified. It is probably not routed, unless these validators pass no other address either.",
    "Проверить не удалось. Вероятно, адрес не маршрутизируется, если только на этих валидаторах проходят другие адреса.",
  ],
  control: [
    "It is in control_addresses, so keep it reserved or configure another.",
    "Адрес указан в control_addresses: не выдавайте его или назначьте другой.",
  ],
  unverified: [
    "Could not be verified; the fault may be the validators' or the cloud's.",
    "Проверить не удалось; причина может быть в валидаторах или облаке.",
  ],
  inconclusive: ["No verdict, and the address is not at fault.", "Вывода нет, и адрес в этом не виноват."],
  skipped: ["Not tested.", "Не проверялся."],
  open: ["No result yet.", "Результата пока нет."],
  previousResult: [
    "Until then the registry shows its earlier result: {{result}}.",
    "До тех пор в реестре действует прежний результат: {{result}}.",
  ],
  attachedTo: ["It is on {{validator}}: {{state}}.", "Сейчас на {{validator}}: {{state}}."],
  failedOn: ["Self-check failed on: {{validators}}", "Self-check не прошёл на: {{validators}}"],
  failedChecks: ["Checks that failed: {{checks}}", "Не пройдены проверки: {{checks}}"],
  excluded: ["Excluded in this round: {{validators}}", "Исключены в этом раунде: {{validators}}"],
  queueScope: ["Its current state in the queue.", "Состояние в очереди."],
  notQueued: ["It is not in the queue.", "Адреса нет в очереди."],
  runScope: ["In run {{id}} only.", "Только в запуске {{id}}."],
  registryScope: ["Its history over all runs.", "История по всем запускам."],
  fullHistory: ["Whole history", "Вся история"],
  moveToFront: ["Move to the front", "В начало очереди"],
  moved: ["It is next in the queue.", "Адрес первый в очереди."],
  checks: ["Checks", "Проверки"],
  noChecks: ["No check has given a result.", "Результатов проверок нет."],
  selfCheckOnly: [
    "The profile has no check but the self-check.",
    "В профиле нет проверок, кроме self-check.",
  ],
  pruned: ["Retention has dropped this cycle's evidence.", "Данные этого цикла удалены по сроку хранения."],
  attempts: ["Attempts", "Попытки"],
  submitted: ["Submitted", "Подан"],
  selfCheckFailures: ["Failed self-checks", "Провалов self-check"],
  retries: ["Retries", "Повторов"],
  earlierCycles: ["Earlier cycles", "Прежние циклы"],
  otherCycles: ["Other cycles", "Другие циклы"],
});
