/** The user-facing message for each self-healing code. */
import type { LocalizedMessage } from "./contracts/common.ts";
import type {
  DecisionKind,
  FaultKind,
  HealingReason,
  HealingStatistics,
  PreconditionId,
  RecoveryOutcome,
} from "./contracts/healing.ts";

export const HEALING_MESSAGES: Record<HealingReason, LocalizedMessage> = {
  silent: {
    en: "The validator is silent while work is queued, and every precondition is met.",
    ru: "Валидатор молчит, в очереди есть работа, все предусловия выполнены.",
  },
  holds_addresses: {
    en: "The silent validator has an address attached, which may have disconnected it. The silence timer restarts at the release.",
    ru: "На молчащем валидаторе есть адрес, и связь могла пропасть из-за него. Молчание отсчитывается заново с момента отвязки.",
  },
  switched_off: { en: "Self-healing is switched off.", ru: "Самовосстановление выключено." },
  server_just_started: {
    en: "The server or its database started less than silence_seconds ago, so silence is not yet evidence of a failure.",
    ru: "Сервер или его база данных только что запустились, поэтому молчание пока ничего не доказывает.",
  },
  peers_quiet: {
    en: "Other validators have sent no recent request either. No action runs until they do.",
    ru: "Другие валидаторы тоже давно не выходили на связь. Сначала нужно дождаться их.",
  },
  awaiting_acknowledgement: {
    en: "No action runs until an operator acknowledges the open escalation.",
    ru: "Пока человек не примет открытую эскалацию, ничего не предпринимается.",
  },
  recovery_under_way: {
    en: "Another recovery is in progress, and only one runs at a time.",
    ru: "Идёт другое восстановление, а одновременно выполняется только одно.",
  },
  cooling_down: {
    en: "The cooldown after the last action has not elapsed.",
    ru: "Пауза после предыдущего действия ещё не истекла.",
  },
  fleet_silent: {
    en: "More than a third of the fleet is silent. Check the network between the validators and the server.",
    ru: "Молчит больше трети валидаторов. Проверьте сеть между ними и сервером.",
  },
  no_healthy_peer: {
    en: "No other validator is healthy, so the cause may not be this validator.",
    ru: "Других исправных валидаторов нет, поэтому причина может быть не в нём.",
  },
  database_down: {
    en: "The database does not respond. No recovery runs until it does.",
    ru: "База данных не отвечает. Пока она не ответит, восстановление не выполняется.",
  },
  cloud_down: {
    en: "The cloud's API does not respond, or does not accept the healer's credential.",
    ru: "API облака не отвечает или не принимает учётные данные для восстановления.",
  },
  queue_on_hold: {
    en: "The queue is on hold for a shared fault, so a recovery could not be verified.",
    ru: "Очередь удержана из-за общего сбоя, поэтому восстановление нельзя было бы подтвердить.",
  },
  no_control_address: {
    en: "No configured control address can be used, so a recovery could not be verified. See control_addresses.",
    ru: "Нет пригодного контрольного адреса, поэтому восстановление нельзя было бы подтвердить. Проверьте control_addresses.",
  },
  integrity_fault: {
    en: "An integrity fault or a suspected intrusion is open. An operator must investigate and clear it.",
    ru: "Открыто нарушение целостности или подозрение на вторжение. Разобраться и снять его должен человек.",
  },
  drained: {
    en: "The validator is drained or removed, so it is left to the operator.",
    ru: "Валидатор выведен из работы или удалён, поэтому решение остаётся за оператором.",
  },
  release_failing: {
    en: "An address cannot be released from the silent validator, and no action runs until it is.",
    ru: "С молчащего валидатора не удаётся отвязать адрес, а до этого действие невозможно.",
  },
  wrong_server: {
    en: "The validator's port no longer belongs to its registered server. Register the validator again.",
    ru: "Порт валидатора больше не принадлежит зарегистрированному серверу. Зарегистрируйте валидатор заново.",
  },
  server_locked: {
    en: "The validator's server is locked in Nova.",
    ru: "Сервер валидатора заблокирован в Nova.",
  },
  server_not_ready: {
    en: "The validator's server is in a state that the action would not fix, or that was set deliberately.",
    ru: "Сервер валидатора в состоянии, которое это действие не исправит или которое кто-то задал намеренно.",
  },
  volume_backed: {
    en: "The validator's server boots from a volume, which a rebuild does not replace.",
    ru: "Сервер валидатора загружается с тома, а пересборка том не заменяет.",
  },
  limit_reached: {
    en: "Another action is needed and the limit is reached. Find out why validators repeatedly stop responding.",
    ru: "Нужно ещё одно действие, но лимит исчерпан. Выясните, почему валидаторы замолкают.",
  },
  action_refused: { en: "Nova rejected the action.", ru: "Nova отклонила действие." },
  action_failed: {
    en: "Nova accepted the action and then failed to execute it.",
    ru: "Nova приняла действие, но не смогла его выполнить.",
  },
  not_back: {
    en: "The validator did not reconnect within verify_seconds after the action.",
    ru: "После действия валидатор не вернулся в срок.",
  },
  control_failed: {
    en: "The agent reconnected, but a control address failed on it.",
    ru: "Агент вернулся, но контрольный адрес на нём не прошёл проверку.",
  },
  control_not_run: {
    en: "The agent reconnected, but no control address passed on it within verify_seconds.",
    ru: "Агент вернулся, но ни один контрольный адрес не прошёл на нём проверку в срок.",
  },
  queue_not_shrinking: {
    en: "A control address passed on the validator, but no queued address finished within verify_seconds.",
    ru: "Контрольный адрес на валидаторе прошёл, но ни один адрес из очереди не завершился в срок.",
  },
};

export const DECISION_LABELS: Record<DecisionKind, LocalizedMessage> = {
  act: { en: "Act", ru: "Действовать" },
  release: { en: "Release its addresses", ru: "Отвязать адреса" },
  wait: { en: "Wait", ru: "Ждать" },
  escalate: { en: "Escalate", ru: "Эскалировать" },
};

export const RECOVERY_OUTCOME_MESSAGES: Record<RecoveryOutcome, LocalizedMessage> = {
  calling: { en: "The request is being sent to Nova.", ru: "Отправляется запрос в Nova." },
  restarting: { en: "The server is restarting.", ru: "Сервер перезапускается." },
  proving: {
    en: "A control address must now pass on the validator.",
    ru: "Теперь на валидаторе должен пройти контрольный адрес.",
  },
  watching_queue: {
    en: "The control address passed; the queue must now shrink.",
    ru: "Контрольный адрес прошёл; теперь должна сократиться очередь.",
  },
  verified: {
    en: "A control address passed on the validator, and the queue shrank.",
    ru: "Контрольный адрес на валидаторе прошёл, очередь сократилась.",
  },
  failed: { en: "Success could not be verified.", ru: "Успех подтвердить не удалось." },
  abandoned: {
    en: "An operator intervened before the recovery was verified.",
    ru: "Человек вмешался до того, как успех был подтверждён.",
  },
};

export const FAULT_MESSAGES: Record<FaultKind, LocalizedMessage> = {
  reported: {
    en: "An operator reported an integrity fault.",
    ru: "Оператор сообщил о нарушении целостности.",
  },
  suspected_intrusion: {
    en: "An operator suspects an intrusion. A reboot or a rebuild would destroy evidence.",
    ru: "Оператор подозревает вторжение. Перезагрузка или пересборка уничтожила бы следы.",
  },
  double_lease: {
    en: "One address or slot has two open attempts.",
    ru: "У одного адреса или слота две открытые попытки.",
  },
  lease_without_row: {
    en: "An open attempt does not match its address's row in the queue.",
    ru: "Открытая попытка не соответствует строке своего адреса в очереди.",
  },
  row_without_lease: {
    en: "An address is in flight but has no open attempt.",
    ru: "Адрес числится в работе, но открытой попытки у него нет.",
  },
  broken_row: {
    en: "A queue row is inconsistent with itself, its run or the registry.",
    ru: "Строка очереди противоречит себе, своему запуску или реестру.",
  },
  port_changed: {
    en: "A validator's port differs from its registration.",
    ru: "Порт валидатора не совпадает с зарегистрированным.",
  },
};

export const PRECONDITION_MESSAGES: Record<PreconditionId, LocalizedMessage> = {
  database_answers: { en: "The database responds", ru: "База данных отвечает" },
  switched_on: { en: "No switch is off", ru: "Самовосстановление не выключено" },
  server_settled: { en: "The server has been up long enough", ru: "Сервер работает достаточно долго" },
  fleet_heard: { en: "Most of the fleet is connected", ru: "Большинство валидаторов на связи" },
  healthy_peer: { en: "Another validator is healthy", ru: "Есть другой исправный валидатор" },
  no_integrity_fault: {
    en: "No integrity fault or suspected intrusion is open",
    ru: "Нет открытых нарушений целостности и подозрений на вторжение",
  },
  acknowledged: {
    en: "No escalation has stopped the automation",
    ru: "Автоматика не остановлена эскалацией",
  },
  cloud_answers: { en: "The cloud's API responds", ru: "API облака отвечает" },
  no_hold: { en: "The queue is not on hold", ru: "Очередь не удержана" },
  control_address: { en: "A control address is configured", ru: "Задан контрольный адрес" },
};

export const HEALING_STATISTIC_LABELS: Record<keyof HealingStatistics, LocalizedMessage> = {
  seconds: { en: "Time in this mode", ru: "Время в этом режиме" },
  outages: { en: "Validator outages", ru: "Отказы валидаторов" },
  out_of_service_seconds: { en: "Time out of service", ru: "Время простоя" },
  repeated_attempts: { en: "Repeated attempts", ru: "Повторные попытки" },
  actions: { en: "Actions", ru: "Действия" },
  verified_recoveries: { en: "Verified recoveries", ru: "Подтверждённые восстановления" },
  failed_recoveries: { en: "Failed recoveries", ru: "Неудачные восстановления" },
  escalations: { en: "Escalations", ru: "Эскалации" },
};
