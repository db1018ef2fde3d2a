/** The user-facing message for each queue code. A check kind's reasons are defined in its own file. */
import type { Caveat } from "./contracts/addresses.ts";
import type { CheckResult } from "./contracts/check-result.ts";
import type { LocalizedMessage } from "./contracts/common.ts";
import type { CaveatKind, NoticeKind, OutageKind, WaitReason } from "./contracts/states.ts";

export const QUEUE_REASONS = {
  passed: { en: "Every check passed.", ru: "Все проверки пройдены." },
  desk_checks_passed: {
    en: "Every check passed, but the profile has server-side checks only: the address was not attached, nor looked up in the cloud.",
    ru: "Все проверки пройдены, но в профиле только серверные проверки: адрес не привязывали и не искали в облаке.",
  },
  failure_not_retested: {
    en: "A check that the address failed earlier was not repeated, as this profile lacks it or its site is drained. The required checks that ran passed.",
    ru: "Проверка, которую адрес не прошёл раньше, не повторялась: её нет в этом профиле или её площадка выведена. Выполненные обязательные проверки пройдены.",
  },
  self_check_ceiling: {
    en: "The self-check failed as often as the ceiling allows, so outbound traffic from this address was never verified.",
    ru: "Self-check провалился предельное число раз: не удалось подтвердить, что трафик выходит с этого адреса.",
  },
  retries_exhausted: {
    en: "Every attempt ended in an attach error, a lost validator or an expired lease, so the address could not be verified.",
    ru: "Все попытки закончились ошибкой привязки, потерей валидатора или истечением аренды: адрес проверить не удалось.",
  },
  in_use: {
    en: "The address is already in use, so it was not modified.",
    ru: "Адрес кем-то используется, поэтому его не трогали.",
  },
  not_in_cloud: { en: "The project has no such floating IP.", ru: "В проекте нет такого плавающего IP." },
  network_unreachable: {
    en: "No validator's router reaches the address's external network, so it could not be attached.",
    ru: "Внешняя сеть этого адреса недоступна маршрутизаторам всех валидаторов, поэтому привязать его не удалось.",
  },
  cancelled: { en: "An operator cancelled the test.", ru: "Оператор отменил проверку." },
  check_failed: { en: "A check failed.", ru: "Проверка не прошла." },
  not_reported: {
    en: "The agent reported no result for a check; this is not a failure of the address.",
    ru: "Агент не сообщил результат проверки; адрес в этом не виноват.",
  },
  site_silent: {
    en: "A site did not report; this is not a failure of the address.",
    ru: "Площадка не ответила; адрес в этом не виноват.",
  },
  site_drained: {
    en: "A site was drained, so the address was checked from the others only.",
    ru: "Одна из площадок была выведена из работы, и адрес проверен только с остальных.",
  },
  no_site: {
    en: "There was no site to check the address from.",
    ru: "Не было ни одной площадки, с которой можно проверить адрес.",
  },
  self_check_lost: {
    en: "No echo responded after the checks, so it is not known which address they used.",
    ru: "После проверок не ответил ни один echo-сервис, поэтому неизвестно, с какого адреса они шли.",
  },
  unconfirmed: {
    en: "A check failed, but no other address passed it there either, so the validator, the target or the site may be at fault.",
    ru: "Проверка не прошла, но её там не прошёл и никакой другой адрес: причина может быть в валидаторе, цели или площадке.",
  },
} satisfies Record<string, LocalizedMessage>;

export const WAIT_MESSAGES: Record<WaitReason, LocalizedMessage> = {
  turn: { en: "It waits for a free slot.", ru: "Ждёт своей очереди." },
  run_paused: { en: "Its run is paused.", ru: "Запуск приостановлен." },
  hold: { en: "The queue is on hold.", ru: "Очередь удерживается." },
  doubt: {
    en: "Claims are paused while a suspected outage is tested.",
    ru: "Выдача адресов ждёт, пока проверяется признак общего сбоя.",
  },
  no_validator: { en: "No validator is working.", ru: "Нет ни одного работающего валидатора." },
  other_validator: {
    en: "It waits for a validator on which its self-check has not failed.",
    ru: "Ждёт валидатор, на котором его self-check ещё не проваливался.",
  },
  reaching_validator: {
    en: "It waits for a validator whose router reaches its external network.",
    ru: "Ждёт валидатор, маршрутизатору которого доступна его внешняя сеть.",
  },
  clean_slot: {
    en: "Its last retry is reserved for a slot without errors.",
    ru: "Последняя попытка отложена для слота без ошибок.",
  },
  second_try: {
    en: "A check failed; it will be retried at the end of its run.",
    ru: "Проверка не прошла; адрес проверят ещё раз в конце запуска.",
  },
  control_in_progress: {
    en: "A control attempt or a release is using the address.",
    ru: "Адрес занят контрольной попыткой или освобождается.",
  },
  witness: {
    en: "A check failed again; it waits for another address to pass that check on the same validator.",
    ru: "Проверка снова не прошла; ждёт, пока другой адрес пройдёт её на том же валидаторе.",
  },
  desk_checks: { en: "It waits for its server-side checks.", ru: "Ждёт проверок, которые выполняет сервер." },
};

/** Each names the fault and its remedy. */
export const HOLD_MESSAGES: Record<OutageKind, LocalizedMessage> = {
  cloud_down: {
    en: "The cloud API cannot be used. Check Keystone, Neutron and the credential; work resumes automatically.",
    ru: "API облака недоступен. Проверьте Keystone, Neutron и учётные данные; работа продолжится сама.",
  },
  cloud_errors: {
    en: "The cloud API responds, but fails every attach and detach. Report its error to the cloud team; work resumes automatically.",
    ru: "API облака отвечает, но каждая привязка и отвязка завершается ошибкой. Передайте её команде облака; работа продолжится сама.",
  },
  echo_down: {
    en: "No echo responds to the server. Restore one, or add another to echo_urls; work resumes automatically.",
    ru: "Ни один echo-сервис не отвечает серверу. Восстановите его или добавьте другой в echo_urls; работа продолжится сама.",
  },
  control_failed: {
    en: "An address known to be good fails too. Check that the validators reach an echo, then the cloud's writes and its router's NAT; work resumes automatically.",
    ru: "Не проходит даже заведомо исправный адрес. Проверьте, доступен ли валидаторам echo-сервис, затем запись в API облака и NAT маршрутизатора; работа продолжится сама.",
  },
};

export const NOTICE_MESSAGES: Record<NoticeKind, LocalizedMessage> = {
  validator_self_check: {
    en: "Addresses fail the self-check on this validator and then pass elsewhere. Give the evidence to the cloud team, or drain it.",
    ru: "Адреса проваливают self-check на этом валидаторе, а на других проходят. Передайте данные команде облака или выведите его из работы.",
  },
  validator_check: {
    en: "Addresses fail a check on this validator and then pass it elsewhere. Check its security groups and firewall.",
    ru: "Адреса не проходят проверку на этом валидаторе, а на других проходят. Проверьте его группы безопасности и межсетевой экран.",
  },
  check_unknown: {
    en: "This check returns no reliable result. Inspect its target, its site, its configuration and any validator in the evidence, then recheck the inconclusive addresses, or submit them again if you have changed the profile.",
    ru: "Эта проверка не даёт надёжного ответа. Проверьте её цель, площадку, настройку и валидатор, если он указан, и перепроверьте неопределённые адреса, а если изменили профиль — подайте их заново.",
  },
  check_never_passed: {
    en: "The first five addresses of a run all failed this advisory check, so its target or its configuration may be at fault. Inspect those, then recheck the partial addresses, or submit them again if you have changed the profile.",
    ru: "Первые пять адресов запуска не прошли эту рекомендательную проверку: причина может быть в её цели или настройке. Проверьте их и перепроверьте частично годные адреса, а если изменили профиль — подайте их заново.",
  },
  cloud_errors: {
    en: "The cloud fails a share of its attaches and detaches. They are retried, so runs are slower. Give the evidence to the cloud team.",
    ru: "Часть привязок и отвязок завершается ошибкой облака. Они повторяются, поэтому запуски идут медленнее. Передайте данные команде облака.",
  },
  overlapping_write: {
    en: "Someone else changed a floating IP at the same moment as ipvet. Check who should have it, and use a dedicated project for ipvet.",
    ru: "Кто-то изменил плавающий IP одновременно с ipvet. Выясните, кому он должен принадлежать, и выделите для ipvet отдельный проект.",
  },
};

/** `describeCaveat` appends the address count to each message. */
export const CAVEAT_MESSAGES: Record<CaveatKind, LocalizedMessage> = {
  failed_elsewhere: {
    en: "Passing in this run, but failed or inconclusive in another, whose result is the one in the registry",
    ru: "Годны в этом запуске, но другой дал отказ или неопределённый результат, и в реестре стоит он",
  },
  not_free_now: {
    en: "Passing, but currently in use, under test or not in the project",
    ru: "Годны, но сейчас заняты, проверяются или отсутствуют в проекте",
  },
  not_free: {
    en: "Passing in this run, but found by another to be in use or not in the project",
    ru: "Годны в этом запуске, но по данным другого заняты или отсутствуют в проекте",
  },
  desk_checks_passed: {
    en: "Passing on server-side checks only, and not verified in the cloud",
    ru: "Годны только по серверным проверкам, в облаке это не подтверждено",
  },
  failure_not_retested: {
    en: "Passing, but they failed a check earlier and have not passed it since",
    ru: "Годны, но раньше не прошли проверку, которая с тех пор не пройдена",
  },
  queued_again: {
    en: "Passing, but in the queue for another test, until that run ends or is cancelled",
    ru: "Годны, но стоят в очереди на новую проверку, пока тот запуск не завершится или не будет отменён",
  },
  control: {
    en: "Passing, but not to be allocated while they are in control_addresses",
    ru: "Годны, но выдавать их нельзя, пока они указаны в control_addresses",
  },
  site_drained: {
    en: "Counted as passing, though a site was drained and they were checked from the others only",
    ru: "Считаются годными, хотя одна из площадок была выведена и они проверены только с остальных",
  },
  unfinished: { en: "Omitted, as they have no result yet", ru: "Не вошли, так как результата пока нет" },
  already_queued: {
    en: "Omitted, as another run was testing them",
    ru: "Не вошли, так как их проверял другой запуск",
  },
};

export const formatCheckLabel = ({ id, site }: CheckResult): string => (site ? `${id}@${site}` : id);

export function describeCaveat(
  { explanation, count, addresses }: Omit<Caveat, "kind" | "left_out">,
  formatNumber: (value: number) => string,
) {
  const addressList =
    addresses.length > 0 ? ` (${addresses.join(", ")}${count > addresses.length ? ", …" : ""})` : "";
  return `${explanation}: ${formatNumber(count)}${addressList}.`;
}
