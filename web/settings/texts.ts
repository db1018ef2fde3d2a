import type { Outputs } from "../api/client.ts";
import { defineTexts } from "../i18n/texts.ts";

type Key = keyof Outputs["settings"]["get"];

export const tLabel = defineTexts<Key>({
  self_check_max_attempts: ["Self-check failure ceiling per address", "Потолок провалов self-check на адрес"],
  fip_settle_seconds: ["Settle time after an attach, seconds", "Пауза после привязки, секунд"],
  self_check_timeout_seconds: ["Self-check timeout, seconds", "Тайм-аут self-check, секунд"],
  echo_urls: ["Echo URLs", "URL echo-сервисов"],
  control_addresses: ["Control addresses", "Контрольные адреса"],
  max_retries: ["Retries per address", "Повторов на адрес"],
  lease_seconds: ["Lease, seconds", "Срок аренды, секунд"],
  heartbeat_timeout_seconds: ["Heartbeat timeout, seconds", "Тайм-аут heartbeat, секунд"],
  history_retention_cycles: ["History retention, cycles", "Глубина истории, циклов"],
  cloud_max_concurrency: ["Cloud calls at once", "Одновременных запросов к облаку"],
});

export const tHelp = defineTexts<Key>({
  self_check_max_attempts: [
    "How many times an address's self-check may fail before its result is fail. Retries go to other validators while any are left. A validator's other addresses are unaffected.",
    "Сколько раз self-check адреса может провалиться, прежде чем адрес получит результат fail. Повторы уходят на другие валидаторы, пока такие остаются. На остальные адреса валидатора это не влияет.",
  ],
  fip_settle_seconds: [
    "The wait before the first self-check: traffic may switch seconds after the cloud answers.",
    "Ожидание перед первым self-check: трафик может переключиться через несколько секунд после ответа облака.",
  ],
  self_check_timeout_seconds: [
    "How long a self-check keeps polling the echoes.",
    "Как долго self-check опрашивает echo-сервисы.",
  ],
  echo_urls: [
    "One on a line. Each is outside the cloud and answers with the caller's bare IPv4 address, as a prober with --echo-port does.",
    "По одному в строке. Сервис стоит вне облака и отвечает IPv4-адресом клиента, как пробер с --echo-port.",
  ],
  control_addresses: [
    "One on a line. Floating IPs known to be good, which tell a bad address from a fault of the cloud.",
    "По одному в строке. Заведомо исправные плавающие IP: по ним плохой адрес отличают от сбоя облака.",
  ],
  max_retries: [
    "After an attach error, a lost validator or an expired lease. A failed self-check uses none.",
    "После ошибки привязки, потери валидатора или истечения аренды. Провал self-check их не расходует.",
  ],
  lease_seconds: [
    "How long an attempt lasts without a heartbeat.",
    "Сколько длится попытка без сигналов от агента.",
  ],
  heartbeat_timeout_seconds: [
    "An agent that sends no heartbeat for this long is unreachable.",
    "Агент, который молчит дольше, считается недоступным.",
  ],
  history_retention_cycles: [
    "How many of an address's cycles keep their evidence and events; 0 keeps all.",
    "Для скольких циклов адреса хранить данные проверок и события; 0 — для всех.",
  ],
  cloud_max_concurrency: ["Lower it if Neutron is overloaded.", "Уменьшите, если Neutron не справляется."],
});
