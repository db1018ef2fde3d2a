import { defineTexts } from "../i18n/texts.ts";

/** Labels of known options. Other options show their key and their schema's description. */
export const tOption = defineTexts({
  id: ["Name in results", "Имя в результатах"],
  level: ["Level", "Уровень"],
  timeout_seconds: ["Timeout, seconds", "Тайм-аут, секунд"],
  url: ["URL", "URL страницы"],
  statuses: ["Statuses that pass", "Допустимые статусы (иначе 2xx)"],
  redirects: ["Redirects to follow", "Перенаправления"],
  min_bytes: ["Least bytes", "Минимум байт"],
  body_contains: ["Body contains", "Ответ содержит"],
  body_excludes: ["Body does not contain", "Ответ не содержит"],
  ca_pem: ["Trusted certificates", "Доверенные сертификаты (PEM)"],
  host: ["Host", "Имя или адрес узла"],
  port: ["Port", "Порт"],
  resolver: ["Resolver", "Резолвер (адрес[:порт])"],
  name: ["Name to ask for", "Запрашиваемое имя"],
  type: ["Record type", "Тип записи"],
  replies: ["Replies needed", "Сколько нужно ответов"],
  zone: ["Zone", "Зона списка"],
  access_key: ["Access key", "Ключ доступа"],
  ignore_answers: ["Answers to ignore", "Какие ответы не учитывать"],
  rate_per_second: ["Look-ups a second", "Запросов в секунду"],
  pattern: ["Pattern", "Регулярное выражение для имени"],
  file: ["File on the server", "Файл на сервере"],
  countries: ["Countries", "Страны (коды ISO)"],
});
