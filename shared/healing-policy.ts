/** Parses, compares and describes healing policies. */
import type { LocalizedMessage } from "./contracts/common.ts";
import { type Policy, type PolicyView, policySchema } from "./contracts/healing.ts";
import { AppError } from "./errors.ts";
import { parseYamlObject } from "./yaml.ts";

const MAX_POLICY_CHARACTERS = 65_536;

/** Reads YAML or JSON. */
export function parsePolicy(text: string): Policy {
  if (text.length > MAX_POLICY_CHARACTERS) throw new AppError("too_large", "A policy may be at most 64 KB.");
  return parseYamlObject(text, policySchema, "policy", "`mode` and its numbers");
}

export function diffPolicies(from: Policy | null, to: Policy): PolicyView["changes"] {
  return (Object.keys(policySchema.shape) as (keyof Policy)[])
    .map((field) => ({ field, from: from?.[field] ?? null, to: to[field] ?? null }))
    .filter((change) => change.from !== change.to);
}

function formatDuration(seconds: number): LocalizedMessage {
  if (seconds % 3600 === 0) return { en: `${seconds / 3600} h`, ru: `${seconds / 3600} ч` };
  if (seconds % 60 === 0) return { en: `${seconds / 60} min`, ru: `${seconds / 60} мин` };
  return { en: `${seconds} s`, ru: `${seconds} с` };
}

const MODES: Record<Policy["mode"], LocalizedMessage> = {
  off: { en: "Off: nothing is decided or done.", ru: "Выключено: решения не принимаются, действий нет." },
  observe: {
    en: "Observe: decisions are recorded, and nothing is done.",
    ru: "Наблюдение: решения записываются, но не выполняются.",
  },
  enforce: { en: "Enforce: decisions are executed.", ru: "Исполнение: решения выполняются." },
};

export function describeHealingPolicy(policy: Policy): PolicyView["words"] {
  const { owner, cloud, image_id, max_actions } = policy;
  const silence = formatDuration(policy.silence_seconds);
  const window = formatDuration(policy.window_seconds);
  const cooldown = formatDuration(policy.cooldown_seconds);
  const verify = formatDuration(policy.verify_seconds);
  const action =
    policy.action === "reboot"
      ? { en: "hard-reboot its server", ru: "жёстко перезагрузить его сервер" }
      : {
          en: `rebuild its server from image ${image_id}`,
          ru: `пересобрать его сервер из образа ${image_id}`,
        };

  return [
    { topic: "mode", title: { en: "Mode", ru: "Режим" }, text: MODES[policy.mode] },
    {
      topic: "trigger",
      title: { en: "Trigger", ru: "Условие" },
      text: {
        en: `Work is queued, and a validator has been silent for ${silence.en} since its last request and its last release.`,
        ru: `В очереди есть работа, а валидатор молчит уже ${silence.ru} (считая от его последнего обращения или отвязки адреса, если она была позже).`,
      },
    },
    {
      topic: "exceptions",
      title: { en: "Exceptions", ru: "Исключения" },
      text: {
        en: `No action if no other validator is healthy, more than a third of the fleet is silent, the server started less than ${silence.en} ago, the database or the cloud does not respond, the queue is on hold, an integrity fault or a suspected intrusion is open, or the validator is drained or locked.`,
        ru: `Действие не выполняется, если нет другого исправного валидатора, молчит больше трети валидаторов, сервер запущен менее ${silence.ru} назад, не отвечает база данных или облако, очередь удержана, открыто нарушение целостности или подозрение на вторжение, валидатор выведен из работы или заблокирован.`,
      },
    },
    {
      topic: "action",
      title: { en: "Action", ru: "Действие" },
      text: {
        en: `Release the validator's addresses, then ${action.en}${cloud ? `, with the credential "${cloud}"` : ""}.`,
        ru: `Отвязать адреса валидатора, затем ${action.ru}${cloud ? ` с учётными данными «${cloud}»` : ""}.`,
      },
    },
    {
      topic: "limit",
      title: { en: "Limit", ru: "Лимит" },
      text: {
        en: `At most ${max_actions} in ${window.en} across the fleet, one at a time.`,
        ru: `Не больше ${max_actions} за ${window.ru} на весь парк, строго по одному.`,
      },
    },
    {
      topic: "pause",
      title: { en: "Pause", ru: "Пауза" },
      text: {
        en: `At least ${cooldown.en} between actions. After the limit, a failed recovery or an integrity fault, until a person acknowledges.`,
        ru: `Не меньше ${cooldown.ru} между действиями. После исчерпания лимита, неудачного восстановления или нарушения целостности — до подтверждения человеком.`,
      },
    },
    {
      topic: "success",
      title: { en: "Success check", ru: "Проверка успеха" },
      text: {
        en: `Within ${verify.en}, a control address passes on that validator and the queue shrinks.`,
        ru: `За ${verify.ru} на этом валидаторе проходит контрольный адрес и сокращается очередь.`,
      },
    },
    {
      topic: "owner",
      title: { en: "Owner", ru: "Ответственный" },
      text: owner
        ? { en: `Escalations go to ${owner}.`, ru: `Эскалации получает ${owner}.` }
        : { en: "No owner is set.", ru: "Не назначен." },
    },
  ];
}

const escapeMarkdown = (text: string) => text.replace(/[\\`*_[\]<>|&~$]/g, "\\$&");

/** Renders the policy as a Markdown page. */
export function renderPolicyWorksheet(view: PolicyView, language: keyof LocalizedMessage): string {
  const { version, created_by, created_at, approved_by, approved_at } = view;
  const { title, columns, written, approved } = {
    en: {
      title: `Self-healing policy, version ${version}`,
      columns: "| Question | Answer |",
      written: `Written by ${created_by} at ${created_at}.`,
      approved: approved_by ? `Approved by ${approved_by} at ${approved_at}.` : "Not approved.",
    },
    ru: {
      title: `Политика самовосстановления, версия ${version}`,
      columns: "| Вопрос | Ответ |",
      written: `Автор: ${created_by}, ${created_at}.`,
      approved: approved_by ? `Утверждена: ${approved_by}, ${approved_at}.` : "Не утверждена.",
    },
  }[language];
  const rows = view.words.map((row) => `| ${row.title[language]} | ${escapeMarkdown(row.text[language])} |`);
  const attribution = escapeMarkdown(`${written} ${approved}`);
  return [`# ${title}`, "", columns, "| --- | --- |", ...rows, "", attribution, ""].join("\n");
}
