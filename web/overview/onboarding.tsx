import { Link } from "@tanstack/react-router";
import type { Outputs } from "../api/client.ts";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { Panel } from "../ui/layout.tsx";
import { TimelineItem } from "../ui/severity.tsx";

export function Onboarding({ status }: { status: Outputs["status"]["get"] }) {
  const steps = [
    ["cloud", status.cloud_configured, undefined],
    ["validator", status.validators.working > 0, "fleet"],
    ["site", status.sites.online > 0, "fleet"],
    ["echo", status.echo_urls > 0, "settings"],
    ["run", false, "runs"],
  ] as const;
  return (
    <Panel title={t("title")}>
      <ol className="timeline">
        {steps.map(([step, done, page]) => (
          <TimelineItem key={step} severity={done ? "success" : "neutral"}>
            <p>
              <strong>{t(step)}</strong> <span className="muted">· {t(done ? "done" : "toDo")}</span>
            </p>
            {!done && (
              <p className="muted">
                {t(`${step}How`)} {page && <Link to={`/${page}`}>{tCommon(page)}</Link>}
              </p>
            )}
          </TimelineItem>
        ))}
      </ol>
    </Panel>
  );
}

const t = defineTexts({
  title: ["Steps to a first run", "Шаги до первого запуска"],
  done: ["done", "готово"],
  toDo: ["to do", "не сделано"],
  cloud: ["Connect the cloud", "Подключите облако"],
  cloudHow: [
    "Start the server with OS_CLOUD set to an entry of clouds.yaml, best for a project kept for ipvet.",
    "Запустите сервер с переменной OS_CLOUD, указывающей на запись в clouds.yaml. Лучше выделить для ipvet отдельный проект.",
  ],
  validator: ["Start a validator", "Запустите валидатор"],
  validatorHow: [
    "A VM in the cloud, to which addresses are attached in turn.",
    "Это ВМ в облаке, к которой по очереди привязываются адреса.",
  ],
  site: ["Start a prober at a site", "Запустите пробер на площадке"],
  siteHow: [
    "A host outside the cloud, which checks that addresses can be reached.",
    "Это узел вне облака: он проверяет, доступны ли адреса снаружи.",
  ],
  echo: ["Name an echo", "Укажите echo-сервис"],
  echoHow: [
    "It tells a validator which address its traffic leaves by. A prober can serve as one.",
    "Он сообщает валидатору, с какого адреса выходит трафик. Им может быть пробер.",
  ],
  run: ["Submit addresses", "Подайте адреса"],
  runHow: [
    "Paste a list, drop a file or take the cloud's free addresses.",
    "Вставьте список, перетащите файл или возьмите свободные адреса облака.",
  ],
});
