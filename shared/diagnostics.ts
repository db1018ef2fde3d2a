/** All diagnostics of the doctor. The codes are part of the API; `{name}` is a parameter placeholder. */
import type { LocalizedMessage } from "./contracts/common.ts";
import type { DoctorArea, DoctorLevel, DoctorLine } from "./contracts/doctor.ts";
import { NOTICE_MESSAGES } from "./reasons.ts";

type MessagePair = [en: string, ru: string];
type Diagnostic = { level: DoctorLevel; finding: MessagePair; remedy?: MessagePair };

const defineGreen = (...finding: MessagePair): Diagnostic => ({ level: "green", finding });
const createDefiner =
  (level: DoctorLevel) =>
  (finding: MessagePair, remedy: MessagePair): Diagnostic => ({ level, finding, remedy });
const defineYellow = createDefiner("yellow");
const defineRed = createDefiner("red");

const REGISTER_AGAIN: MessagePair = [
  "Run `ipvet fleet remove {subject}` and register the VM again.",
  "Выполните `ipvet fleet remove {subject}` и зарегистрируйте ВМ заново.",
];
const ADD_ECHO: MessagePair = [
  "Run `ipvet prober --echo-port 8081` outside the cloud, then `ipvet settings set echo_urls=http://HOST:8081/`.",
  "Запустите `ipvet prober --echo-port 8081` вне облака, затем `ipvet settings set echo_urls=http://HOST:8081/`.",
];
const OTHER_CONTROL: MessagePair = [
  "Replace it in the setting control_addresses with a free floating IP that is known to be good.",
  "Замените его в настройке control_addresses свободным и заведомо исправным плавающим IP.",
];

const defineNotice = ({ en, ru }: LocalizedMessage): Diagnostic =>
  defineYellow(
    ["It has an open notice. Cases: {cases}.", "По нему есть открытое замечание. Случаев: {cases}."],
    [
      `${en} \`ipvet notices\` has the evidence. When it is fixed: \`ipvet notices dismiss {notice}\`.`,
      `${ru} Данные покажет \`ipvet notices\`. После исправления выполните \`ipvet notices dismiss {notice}\`.`,
    ],
  );

export const DIAGNOSTICS = {
  cloud_ok: defineGreen(
    "The credential works: {user} in the project {project}, which has {floating_ips} floating IPs.",
    "Учётные данные действуют: {user} в проекте {project}; плавающих IP в нём: {floating_ips}.",
  ),
  no_cloud: defineRed(
    [
      "No cloud is configured, so only server-side checks can run.",
      "Облако не настроено: доступны только проверки, которые выполняет сервер.",
    ],
    [
      "Start the server with OS_CLOUD naming an entry of clouds.yaml.",
      "Запустите сервер, указав в OS_CLOUD запись из clouds.yaml.",
    ],
  ),
  cloud_unreadable: defineRed(
    ["The cloud cannot be read: {error}", "Не удаётся прочитать данные облака: {error}"],
    [
      "Check the entry in clouds.yaml, and that `openstack floating ip list` works with it on the server's host.",
      "Проверьте запись в clouds.yaml и то, что с ней на узле сервера работает `openstack floating ip list`.",
    ],
  ),
  cloud_partly_readable: defineYellow(
    [
      "The credential cannot list {resource}, so they were not checked: {error}",
      "С этими учётными данными нельзя получить список {resource}, поэтому они не проверены: {error}",
    ],
    [
      "Grant the credential read access to them, or check them manually.",
      "Разрешите их чтение или проверьте их вручную.",
    ],
  ),
  credential_admin: defineYellow(
    [
      "{user} is an admin, and so can change every project's addresses.",
      "{user} — администратор и может менять адреса любого проекта.",
    ],
    [
      "Give ipvet a credential with the member role alone.",
      "Выдайте ipvet учётные данные только с ролью member.",
    ],
  ),
  credential_read_only: defineRed(
    [
      "{user} has only the reader role, and cannot attach addresses.",
      "У {user} только роль reader: привязывать адреса нельзя.",
    ],
    ["Give it the member role in the project {project}.", "Назначьте ему роль member в проекте {project}."],
  ),
  project_shared: defineYellow(
    [
      "This project is shared. VMs that are not validators: {servers}; floating IPs in use: {floating_ips}.",
      "В проекте работает кто-то ещё. ВМ помимо валидаторов: {servers}; занятых плавающих IP: {floating_ips}.",
    ],
    [
      "Use a dedicated project for ipvet. Neutron cannot reject a change made between ipvet's read and its write.",
      "Выделите для ipvet отдельный проект: Neutron не отклонит изменение, сделанное между чтением и записью ipvet.",
    ],
  ),

  validator_ok: defineGreen(
    "Agent, port, route and security groups are valid. Slots on the VM: {slots}.",
    "Агент, порт, маршрут и группы безопасности в порядке. Слотов на ВМ: {slots}.",
  ),
  agent_ok: defineGreen("The agent is connected.", "Агент на связи."),
  no_validators: defineRed(
    ["There is no validator.", "Нет ни одного валидатора."],
    [
      "Register VMs with `ipvet fleet register --name 'PATTERN'`.",
      "Зарегистрируйте ВМ командой `ipvet fleet register --name 'ШАБЛОН'`.",
    ],
  ),
  agent_never_seen: defineRed(
    ["Its agent has never connected.", "Агент ещё ни разу не выходил на связь."],
    [
      "Start it with its own token: `ipvet validator` on a validator, `ipvet prober` at a site.",
      "Запустите его с его токеном: `ipvet validator` на валидаторе, `ipvet prober` на площадке.",
    ],
  ),
  agent_silent: defineRed(
    ["Its agent has sent no request since {since}.", "Агент молчит с {since}."],
    [
      "Check that the host is up and can reach the server, and read the agent's log. To continue without it: `ipvet fleet drain {subject}`.",
      "Проверьте, что узел работает и видит сервер, и посмотрите журнал агента. Чтобы работать без него: `ipvet fleet drain {subject}`.",
    ],
  ),
  agent_drained: defineYellow(
    ["It is drained, and gets no work.", "Выведен из работы и не получает адресов."],
    [
      "When it is fixed: `ipvet fleet undrain {subject}`.",
      "После исправления выполните `ipvet fleet undrain {subject}`.",
    ],
  ),
  validator_self_check: defineNotice(NOTICE_MESSAGES.validator_self_check),
  validator_check: defineNotice(NOTICE_MESSAGES.validator_check),
  leaves_by_router: defineYellow(
    [
      "In its failed self-checks the source address was {address}, the shared address of the router “{router}”.",
      "В проваленных self-check он выходил с адреса {address} — общего адреса маршрутизатора «{router}».",
    ],
    [
      "The router did not apply the floating IP to the port {port_id}. Ask the cloud team to check its NAT rules.",
      "Маршрутизатор не применил плавающий IP к порту {port_id}. Попросите команду облака проверить его правила NAT.",
    ],
  ),
  port_missing: defineRed(
    ["The project has no port {port_id}.", "В проекте нет порта {port_id}."],
    REGISTER_AGAIN,
  ),
  port_moved: defineRed(
    [
      "The port {port_id} no longer belongs to the server {server_id}.",
      "Порт {port_id} больше не принадлежит серверу {server_id}.",
    ],
    REGISTER_AGAIN,
  ),
  port_disabled: defineRed(
    ["The port {port_id} is disabled.", "Порт {port_id} выключен."],
    ["Run `openstack port set --enable {port_id}`.", "Выполните `openstack port set --enable {port_id}`."],
  ),
  slot_not_on_port: defineRed(
    ["The port {port_id} no longer has {fixed_ips}.", "На порту {port_id} больше нет {fixed_ips}."],
    REGISTER_AGAIN,
  ),
  port_dns_name: defineRed(
    [
      "The port {port_id} has the dns_name {dns_name} and its network has a dns_domain, so Neutron would delete the PTR record of each tested address. The port is not used.",
      "У порта {port_id} задано dns_name {dns_name}, а у его сети — dns_domain, поэтому Neutron удалял бы PTR-запись каждого проверяемого адреса. Порт не используется.",
    ],
    [
      'Run `openstack port set --dns-name "" {port_id}`.',
      'Выполните `openstack port set --dns-name "" {port_id}`.',
    ],
  ),
  port_dns_unknown: defineRed(
    [
      "The port {port_id} has the dns_name {dns_name}. If its network has a dns_domain, which the credential may not read, Neutron would delete the PTR record of each tested address. The port is not used.",
      "У порта {port_id} задано dns_name {dns_name}. Если у его сети есть dns_domain (учётным данным это недоступно), Neutron удалял бы PTR-запись каждого проверяемого адреса. Порт не используется.",
    ],
    [
      'Run `openstack port set --dns-name "" {port_id}`, or allow the credential GET /v2.0/networks/*.',
      'Выполните `openstack port set --dns-name "" {port_id}` или разрешите учётным данным GET /v2.0/networks/*.',
    ],
  ),
  slot_not_on_host: defineRed(
    [
      "The VM does not have {fixed_ips}, so the agent claims no work for those slots.",
      "На ВМ не настроены адреса {fixed_ips}, и агент не берёт для них работу.",
    ],
    [
      "Add the addresses to its interface, as the set-up from `ipvet fleet register` does, or check that this token is on the right VM.",
      "Добавьте адреса на интерфейс, как это делает настройка из `ipvet fleet register`, или проверьте, на той ли ВМ этот токен.",
    ],
  ),
  server_way_is_slot: defineYellow(
    [
      "It has several slots and reaches the server from one of them, {fixed_ip}. One filtered address there disconnects all slots.",
      "У него несколько слотов, а к серверу он обращается с одного из них, {fixed_ip}. Один заблокированный адрес там отрежет все слоты.",
    ],
    [
      "Unless the server is on a private route, remove it and register it again with that fixed IP left out of its slots, as `ipvet fleet register` does.",
      "Если до сервера нет частного маршрута, удалите его и зарегистрируйте заново, исключив этот фиксированный IP из слотов, как делает `ipvet fleet register`.",
    ],
  ),
  no_router: defineRed(
    [
      "No router with an external gateway serves its network {network_id}, so no floating IP can be attached.",
      "У его сети {network_id} нет маршрутизатора с внешним шлюзом, поэтому привязать плавающий IP нельзя.",
    ],
    [
      "Run `openstack router add subnet ROUTER SUBNET` and `openstack router set --external-gateway NETWORK ROUTER`.",
      "Выполните `openstack router add subnet ROUTER SUBNET` и `openstack router set --external-gateway NETWORK ROUTER`.",
    ],
  ),
  ingress_closed: defineRed(
    [
      "Its security groups do not allow inbound {traffic}, which {needed_by} requires.",
      "Группы безопасности не пропускают входящий {traffic}, нужный для {needed_by}.",
    ],
    [
      "Run `openstack security group rule create --ingress {rule}`.",
      "Выполните `openstack security group rule create --ingress {rule}`.",
    ],
  ),
  egress_closed: defineRed(
    [
      "Its security groups do not allow outbound {traffic}, which {needed_by} requires.",
      "Группы безопасности не пропускают исходящий {traffic}, нужный для {needed_by}.",
    ],
    [
      "Run `openstack security group rule create --egress {rule}`.",
      "Выполните `openstack security group rule create --egress {rule}`.",
    ],
  ),
  stray_floating_ip: defineRed(
    [
      "The slot {fixed_ip} is blocked: {address} is attached to it, and no attempt is testing that address.",
      "К слоту {fixed_ip} привязан {address}, который сейчас не проверяется, и слот заблокирован.",
    ],
    [
      "If it is still there in a minute, ipvet has no record of attaching it. After a restore it may be ipvet's own; otherwise find out whose it is, then run `openstack floating ip unset --port {address}`.",
      "Если через минуту он ещё там, у ipvet нет записи о его привязке. После восстановления из копии это может быть адрес самого ipvet; иначе выясните, чей он, и выполните `openstack floating ip unset --port {address}`.",
    ],
  ),
  release_failing: defineRed(
    [
      "The slot {fixed_ip} cannot release its address: {error}",
      "Слот {fixed_ip} не может освободить адрес: {error}",
    ],
    [
      "Report this error to the cloud team. ipvet keeps retrying.",
      "Передайте эту ошибку команде облака. ipvet продолжает попытки.",
    ],
  ),
  attach_failing: defineYellow(
    ["The last attach failed on {fixed_ips}.", "Последняя привязка не удалась на {fixed_ips}."],
    [
      "`ipvet events` has the cloud's error. ipvet keeps retrying, with back-off.",
      "Ошибка облака есть в `ipvet events`. ipvet повторяет попытки всё реже.",
    ],
  ),

  echo_ok: defineGreen(
    "It responds to the server, and reports its address as {seen_address}.",
    "Отвечает серверу и видит его как {seen_address}.",
  ),
  no_echo: defineRed(
    ["There is no echo, so the self-check cannot run.", "Нет echo-сервиса, поэтому self-check невозможен."],
    ADD_ECHO,
  ),
  echo_down: defineRed(
    ["It does not respond to the server: {error}", "Не отвечает серверу: {error}"],
    [
      "Start it, make it reachable from the server, or remove it from the setting echo_urls.",
      "Запустите его, откройте к нему доступ с сервера или уберите его из настройки echo_urls.",
    ],
  ),

  no_sites: defineYellow(
    [
      "There is no site, so a profile with an inbound check, such as general, is rejected.",
      "Нет ни одной площадки, поэтому профили с входящими проверками, например general, недоступны.",
    ],
    [
      "Run `ipvet fleet add-site NAME`, and start `ipvet prober` there with its token.",
      "Выполните `ipvet fleet add-site NAME` и запустите там `ipvet prober` с выданным токеном.",
    ],
  ),

  zone_ok: defineGreen(
    "The zone {zone} returns the expected records for its test entries.",
    "Зона {zone} верно отвечает на свои тестовые записи.",
  ),
  zone_unusable: defineRed(
    [
      "The zone {zone} returns no reliable response: {reason}.",
      "Зона {zone} не даёт надёжного ответа: {reason}.",
    ],
    [
      "Check its name and access key, and use a resolver of your own: many lists refuse public ones.",
      "Проверьте имя зоны и ключ доступа и используйте свой резолвер: публичным многие списки отказывают.",
    ],
  ),
  file_ok: defineGreen("The server can read {file}.", "Сервер может прочитать {file}."),
  file_unusable: defineRed(
    ["The server cannot use {file}: {reason}.", "Сервер не может использовать {file}: {reason}."],
    [
      "Put a valid file there that the server's user can read, or correct the profile.",
      "Положите туда правильный файл, доступный пользователю сервера, или исправьте профиль.",
    ],
  ),

  control_ok: defineGreen("It is in the project and free.", "Есть в проекте и свободен."),
  no_control: defineYellow(
    [
      "There is no control address. Until one address of a run has passed, a fault of the whole cloud can fail good ones.",
      "Нет контрольного адреса. Пока в запуске не прошёл ни один адрес, общий сбой облака может забраковать исправные.",
    ],
    [
      "Choose a free floating IP that is known to be good: `ipvet settings set control_addresses=ADDRESS`.",
      "Выберите свободный и заведомо исправный плавающий IP: `ipvet settings set control_addresses=ADDRESS`.",
    ],
  ),
  control_not_in_cloud: defineRed(
    ["The project has no such floating IP.", "В проекте нет такого плавающего IP."],
    OTHER_CONTROL,
  ),
  control_in_use: defineRed(
    ["It is in use, so it cannot be a control address.", "Адрес занят и не может быть контрольным."],
    OTHER_CONTROL,
  ),
  control_unfit: defineRed(
    ["Its own latest result is fail ({reason}).", "Его собственный последний результат — fail ({reason})."],
    OTHER_CONTROL,
  ),

  queue_on_hold: defineRed(
    [
      "The queue has been on hold since {since} ({reason}): {detail}",
      "Очередь удерживается с {since} ({reason}): {detail}",
    ],
    [
      "Fix the cause; work then resumes automatically. `ipvet hold lift` lifts the hold immediately.",
      "Устраните причину, и работа продолжится сама. `ipvet hold lift` снимает удержание сразу.",
    ],
  ),

  healer_unusable: defineRed(
    [
      "The healing policy's credential, {cloud}, cannot reach Nova, so no validator can be recovered: {error}",
      "С учётными данными политики восстановления ({cloud}) Nova недоступна, поэтому восстановить валидатор нельзя: {error}",
    ],
    [
      "Check that `openstack --os-cloud {cloud} server list` works on the server's host. The next audit tries again.",
      "Проверьте, что на узле сервера работает `openstack --os-cloud {cloud} server list`. Следующий аудит повторит попытку.",
    ],
  ),
} satisfies Record<string, Diagnostic>;

export type DiagnosticCode = keyof typeof DIAGNOSTICS;

/** Returns a factory of lines for `subject`. `mild` downgrades red to yellow, for a non-blocking fault. */
export const createDoctorLineFactory =
  (area: DoctorArea, subject: string | null = null) =>
  (code: DiagnosticCode, parameters: DoctorLine["parameters"] = {}, { mild = false } = {}): DoctorLine => {
    const { level, finding, remedy } = DIAGNOSTICS[code];
    const values: Record<string, unknown> = { subject, ...parameters };
    const interpolate = (text: string) =>
      text.replace(/\{(\w+)\}/g, (placeholder, name) => String(values[name] ?? placeholder));
    const toMessage = ([en, ru]: MessagePair): LocalizedMessage => ({
      en: interpolate(en),
      ru: interpolate(ru),
    });
    return {
      level: mild ? "yellow" : level,
      area,
      code,
      subject,
      parameters,
      finding: toMessage(finding),
      remedy: remedy ? toMessage(remedy) : null,
    };
  };

export type DoctorLineFactory = ReturnType<typeof createDoctorLineFactory>;
