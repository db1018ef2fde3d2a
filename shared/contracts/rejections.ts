import { z } from "zod";
import type { LocalizedMessage } from "./common.ts";
import { MAX_RUN_ADDRESSES } from "./limits.ts";

/** Why an address list entry was rejected, and how to fix it. The codes are part of the API. */
export const REJECTIONS = {
  padded_octet: {
    en: "An octet has a leading zero, which some programs read as octal. Remove the zero.",
    ru: "Октет начинается с нуля, и часть программ прочтёт его как восьмеричный. Уберите ноль.",
  },
  octet_too_big: {
    en: "An octet is above 255. Correct the address.",
    ru: "Октет больше 255. Исправьте адрес.",
  },
  octet_count: {
    en: "An address has four octets. Write it in full, as in 203.0.113.5.",
    ru: "В адресе четыре октета. Запишите его полностью, например 203.0.113.5.",
  },
  spreadsheet_number: {
    en: "This is a number, possibly an address that a spreadsheet converted. Format the column as text and enter the address again.",
    ru: "Это число: возможно, в него превратила адрес электронная таблица. Задайте столбцу текстовый формат и введите адрес заново.",
  },
  formula_error: {
    en: "This cell has a formula error. Fix the formula, or type the address.",
    ru: "В этой ячейке ошибка формулы. Исправьте формулу или введите адрес.",
  },
  ipv6: {
    en: "This is IPv6, and floating IPs are IPv4. Remove it.",
    ru: "Это IPv6, а плавающие адреса бывают только IPv4. Удалите его.",
  },
  host_name: {
    en: "This is a host name, and names are not resolved. Write its IPv4 address.",
    ru: "Это имя узла, а имена не разрешаются. Укажите его IPv4-адрес.",
  },
  reversed_range: {
    en: "The range ends before it starts. Write the lower address first.",
    ru: "Диапазон заканчивается раньше, чем начинается. Сначала укажите меньший адрес.",
  },
  prefix_length: {
    en: "A prefix length is a number from 0 to 32, as in 203.0.113.0/24.",
    ru: "Длина префикса — число от 0 до 32, например 203.0.113.0/24.",
  },
  ambiguous_prefix: {
    en: "This could be one host or its whole network. Write the address alone, or the prefix from its first address.",
    ru: "Это может быть и один узел, и вся его сеть. Укажите адрес без маски или префикс с его первого адреса.",
  },
  size_apart: {
    en: "This begins a block whose size is in another column. Write it as a prefix or a range, such as 203.0.113.16/29.",
    ru: "Это начало блока, а его размер указан в другом столбце. Запишите префикс или диапазон, например 203.0.113.16/29.",
  },
  range_too_large: {
    en: `This is more than the ${MAX_RUN_ADDRESSES.toLocaleString("en")} addresses allowed in a run. Split it into several runs.`,
    ru: `Здесь больше ${MAX_RUN_ADDRESSES.toLocaleString("ru")} адресов — предела одного запуска. Разбейте на несколько запусков.`,
  },
  multicast: {
    en: "Multicast addresses (224.0.0.0/4) cannot be floating IPs. Remove it.",
    ru: "Групповые адреса (224.0.0.0/4) не бывают плавающими. Удалите его.",
  },
  link_local: {
    en: "Link-local addresses (169.254.0.0/16) cannot be floating IPs. Remove it.",
    ru: "Адреса link-local (169.254.0.0/16) не бывают плавающими. Удалите его.",
  },
  reserved: {
    en: "0.0.0.0/8 and 240.0.0.0/4 are reserved. If this is a netmask, write a prefix such as 203.0.113.0/24.",
    ru: "Сети 0.0.0.0/8 и 240.0.0.0/4 зарезервированы. Если это маска, укажите префикс, например 203.0.113.0/24.",
  },
  not_utf8: {
    en: 'This is not an address, and its letters cannot be read, as the file is not in UTF-8. Excel can save it as "CSV UTF-8".',
    ru: "Это не адрес, а буквы не читаются: файл не в UTF-8. Excel может сохранить его как «CSV UTF-8».",
  },
  trailing_words: {
    en: "The text after the address is ignored, and the address stays in the list. Put # before a comment, ! before an address to exclude, and a dash in a range.",
    ru: "Слова не читаются, что бы в них ни говорилось, а адрес перед ними остаётся в списке. Поставьте # перед комментарием, ! перед исключаемым адресом, а в диапазоне — дефис.",
  },
  not_an_address: {
    en: "This is not an IPv4 address, prefix or range. Correct it, or put # before a comment.",
    ru: "Это не IPv4-адрес, не префикс и не диапазон. Исправьте запись или поставьте # перед комментарием.",
  },
} as const satisfies Record<string, LocalizedMessage>;

export type RejectionCode = keyof typeof REJECTIONS;

export const rejection = z.object({
  /** 1-based; in a workbook, the row number. */
  line: z.int(),
  text: z.string(),
  code: z.enum(Object.keys(REJECTIONS) as [RejectionCode, ...RejectionCode[]]),
  reason: z.string(),
});
export type Rejection = z.infer<typeof rejection>;

export const REJECTED_EXCLUSION = {
  en: "An entry with ! is rejected. It cannot be skipped, because the addresses that it excludes would be tested. Correct it.",
  ru: "Отклонена запись с «!». Пропустить её нельзя: адреса, которые она исключала, попали бы в проверку. Исправьте её.",
};
