import { defineTexts } from "../i18n/texts.ts";

export const t = defineTexts({
  unregistered: ["Never seen", "Не подключался"],
  idle: ["Idle", "Свободен"],
  online: ["Online", "На связи"],
  assigned: ["Assigned", "Получил адрес"],
  checking: ["Checking", "Проверяет"],
  unreachable: ["Unreachable", "Нет связи"],
  drained: ["Drained", "Выведен"],
  recovering: ["Recovering", "Восстанавливается"],
  notWorking: ["Not taking work", "Не берёт работу"],
  occupied: ["Carries someone else's address", "Занят чужим адресом"],
  release_failing: ["The release keeps failing", "Не удаётся освободить"],
  errors: ["Errors in a row: {{errors}}", "Ошибок подряд: {{errors}}"],
  retryAt: ["rests until {{at}}", "пауза до {{at}}"],
  slots: ["Slots and their addresses", "Слоты и их адреса"],
  version: ["Version", "Версия"],
  lastSeen: ["Last seen", "Был на связи"],
  validatorsNote: [
    "VMs in the cloud. A drained one finishes what it holds and gets no more.",
    "ВМ в облаке. Выведенный валидатор завершает начатое и новых адресов не получает.",
  ],
  sitesNote: [
    "Probers outside the cloud, which check addresses inbound.",
    "Проберы вне облака: проверяют доступность адресов снаружи.",
  ],
  noValidators: ["No validators yet.", "Валидаторов пока нет."],
  noSites: ["No sites yet.", "Площадок пока нет."],
  addValidator: ["Add a validator", "Добавить валидатор"],
  addSite: ["Add a site", "Добавить площадку"],
  port: ["Port id", "ID порта"],
  portHelp: ["From: openstack port list --server NAME", "См. openstack port list --server ИМЯ"],
  fixedIps: ["Slots", "Слоты"],
  fixedIpsHelp: [
    "The port's fixed IPs to use; all of them if left empty.",
    "Какие фиксированные IP порта использовать; если пусто — все.",
  ],
  many: [
    "“ipvet fleet” registers many VMs at once, by name or tag.",
    "Команда «ipvet fleet» регистрирует сразу много ВМ по имени или тегу.",
  ],
  siteHelp: [
    "Where the prober stands, such as frankfurt.",
    "Где стоит пробер, латиницей: например, frankfurt.",
  ],
  drain: ["Drain", "Вывести"],
  undrain: ["Put back", "Вернуть"],
  newToken: ["New token", "Новый токен"],
  tokenQuestion: ["Replace the token of {{id}}?", "Заменить токен {{id}}?"],
  tokenEffect: [
    "The old token stops working at once, and so does the agent, until it is started with the new one.",
    "Старый токен сразу перестанет действовать, и агент остановится, пока его не запустят с новым.",
  ],
  removeQuestion: ["Remove {{id}}?", "Удалить {{id}}?"],
  removeValidator: [
    "Its token is revoked and its addresses ({{held}} now) go back to the queue. The VM and the history stay.",
    "Токен будет отозван, а адреса (сейчас их {{held}}) вернутся в очередь. ВМ и история сохранятся.",
  ],
  removeSite: [
    "Its token is revoked and addresses are no longer checked from there. Earlier results stay.",
    "Токен будет отозван, и адреса больше не будут проверяться с этой площадки. Прежние результаты сохранятся.",
  ],
});
