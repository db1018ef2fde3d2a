import type { Demo } from "../lab/demo/demo.ts";
import { waitForRun } from "../lab/environment/wait.ts";
import { type ConsolePage, describeEachLocale, expect, test } from "./fixtures.ts";

const UNREACHABLE = "198.51.100.13";
const MOSCOW_BLOCKED = "198.51.100.21";

async function monitorFirstRun(ui: ConsolePage, demo: Demo) {
  await ui.page.goto(await demo.createLoginLink());
  await expect(ui.getLink("Demo on a simulated cloud")).toBeVisible();
  expect(ui.page.url()).not.toContain("token");
  await waitForRun(demo.api, demo.runId);
  // The page updates without a reload.
  await expect(ui.getText("48 of 48 done", "Готово 48 из 48")).toBeVisible();
  await expect(ui.getText("Self-check on v3", "Self-check на v3")).toBeVisible();
  await expect(ui.getText("The address is already in use", "Адрес кем-то используется")).toBeVisible();
  await ui.auditPage();
  await ui.getButton("Later", "Позже").click();
}

async function exportPlainAddresses(ui: ConsolePage) {
  await ui.getButton("Export", "Экспорт").click();
  await ui.auditPage();
  return String(await ui.downloadFile(ui.getText("Plain addresses", "Список адресов")))
    .trim()
    .split("\n");
}

async function exportPassingAddresses(ui: ConsolePage) {
  await ui.getLink("Demo on a simulated cloud").click();
  const addresses = await exportPlainAddresses(ui);
  // Of 48 addresses, 4 fail and 1 is in use. The one without a PTR record is `partial`, so it is exported.
  expect(addresses).toHaveLength(43);
  expect(addresses).toContain("198.51.100.28");
  expect(addresses).not.toContain(UNREACHABLE);
}

async function inspectFailures(ui: ConsolePage) {
  await ui.openPage("Registry", "Реестр");
  await ui.page.getByRole("combobox", { name: ui.translate("Result", "Результат") }).selectOption("fail");
  await expect(ui.page).toHaveURL(/result=fail/);
  await expect(ui.getText("4 addresses.", "4 адреса.")).toBeVisible();
  expect(await exportPlainAddresses(ui)).toEqual([
    UNREACHABLE,
    "198.51.100.17",
    MOSCOW_BLOCKED,
    "203.0.113.12",
  ]);

  await ui.openPage("Map", "Карта");
  await ui.getLink("198.51.100.0/24").click();
  await ui.getLink("198.51.100.10:").focus();
  await ui.auditPage();
  for (const key of ["ArrowDown", ...Array(5).fill("ArrowLeft"), "Enter"]) await ui.page.keyboard.press(key);
  await expect(ui.page.getByRole("heading", { level: 1 })).toHaveText(MOSCOW_BLOCKED);
  await expect(ui.getText("the fault is the address's own", "причина в самом адресе")).toBeVisible();
  await expect(ui.getPanel("Checks", "Проверки").root).toContainText(
    ui.translate("Failedreachable from moscow", "Не пройденаreachable с площадки moscow"),
  );
  await ui.auditPage();
}

async function drainFaultyValidator(ui: ConsolePage, demo: Demo) {
  await ui.openPage("Analytics", "Аналитика");
  const table = ui.getPanel("Self-check by validator", "Self-check по валидаторам");
  await expect(table.root.getByRole("row").nth(1)).toContainText(
    ui.translate("v3 Suspect", "v3 Под подозрением"),
  );
  await ui.auditPage();
  await table.getRow("v3").getButton("Evidence", "Данные").click();
  await expect(ui.getDialog().root).toContainText(`port_id: ${demo.fleet.validators.get("v3").port.id}`);
  await ui.page.keyboard.press("Escape");
  await expect(table.getRow("v3").getButton("Evidence", "Данные")).toBeFocused();

  const [{ address, self_check_failed_on }] = (await demo.api.registry.list.query({ validator: "v3" })).items;
  const ids = self_check_failed_on.join(", ");
  for (const path of ["ips", "registry"]) {
    await ui.page.goto(`${demo.server.url}/${path}/${address}`);
    await expect(ui.getText(`Self-check failed on: ${ids}`, `Self-check не прошёл на: ${ids}`)).toBeVisible();
  }

  await ui.openPage("Fleet", "Парк");
  await ui.getRow("v3").getButton("Drain", "Вывести").click();
  await expect(ui.getRow("v3").getText("Drained", "Выведен").first()).toBeVisible();
  await ui.auditPage();
  const noticeTag = ui.getRow("v3").getText("Has a notice", "Есть замечание");
  await expect(noticeTag).toBeVisible();
  const notice = ui.page.locator(".banner", {
    hasText: ui.translate("Self-check on v3", "Self-check на v3"),
  });
  await ui.scopeTo(notice).confirmAction("Dismiss", "Убрать");
  await expect(notice.or(noticeTag)).toHaveCount(0);
}

async function startAnotherRun(ui: ConsolePage, demo: Demo) {
  demo.external.defects.delete(UNREACHABLE);
  demo.external.defects.set("198.51.100.11", { listed: true });
  await ui.openPage("Runs", "Запуски");
  await ui.getLink("New run", "Новый запуск").click();
  await ui.page
    .getByRole("textbox", { name: ui.translate("Addresses", "Адреса") })
    .fill("198.51.100.10-14\n198.51.100.10\n198.51.100.007");
  await ui.getField("Profile", "Профиль").selectOption("demo");
  await expect(ui.getRow("198.51.100.007").getText("leading zero", "начинается с нуля")).toBeVisible();
  const startButton = ui.getButton("Start with 5 addresses", "Проверить 5 адресов");
  await expect(startButton).toBeDisabled();
  await ui.getField("Go on without the rejected", "Продолжить без отклонённых").check();
  await ui.auditPage();
  await startButton.click();
  await expect(ui.getText("5 of 5 done", "Готово 5 из 5")).toBeVisible();
  await ui.auditPage();

  await ui.getLink("Compare", "Сравнить").click();
  await expect(ui.getField("Before", "Было")).toHaveValue(String(demo.runId));
  await expect(ui.getLink("198.51.100.11")).toBeVisible();
  await ui.page.getByRole("tab", { name: ui.translate("Fixed 1", "Исправлены 1") }).click();
  await expect(ui.getLink(UNREACHABLE)).toBeVisible();
  await ui.auditPage();

  await ui.getLink(UNREACHABLE).click();
  const earlierCycles = ui.getPanel("Earlier cycles", "Прежние циклы");
  await expect(earlierCycles.getLink("Run 1", "Запуск 1")).toBeVisible();
  await ui.getButton("Recheck", "Перепроверить").click();
  await expect(earlierCycles.getLink("Run 2", "Запуск 2")).toBeVisible();
  await expect(ui.getText("Fit for customers.", "Можно выдавать клиентам.")).toBeVisible();
}

async function pauseResumeAndCancelRun(ui: ConsolePage) {
  await ui.openPage("Runs", "Запуски");
  await ui.auditPage();
  await ui.getLink("New run", "Новый запуск").click();
  await ui.getButton("The cloud's free addresses", "Свободные адреса облака").click();
  await ui.getButton("Start with 481 addresses", "Проверить 481 адрес").click();
  await ui.getButton("Pause", "Приостановить").click();
  await ui.getButton("Resume", "Продолжить").click();
  await expect(
    ui.getPanel("Who holds which address", "У кого какой адрес").getLink("198.51.100.").first(),
  ).toBeVisible();
  await ui.confirmAction("Cancel the run", "Отменить запуск");
  await expect(ui.getText("481 of 481 done", "Готово 481 из 481")).toBeVisible();
}

async function deleteQueuedAddresses(ui: ConsolePage, demo: Demo) {
  await ui.openPage("Queue", "Очередь");
  await ui.getButton("Next", "Далее").click();
  await expect(ui.getLink("198.51.100.60")).toBeVisible();
  await ui.getField("Address or prefix", "Адрес или префикс").fill("198.51.100.16/30");
  await expect(ui.getLink("198.51.100.16")).toBeVisible();
  await ui.auditPage();
  await ui.getButton("Delete from the queue", "Удалить из очереди").click();
  await expect(
    ui.getDialog().getText("Delete 4 addresses from the queue?", "Удалить из очереди 4 адреса?"),
  ).toBeVisible();
  await ui.auditPage();
  await ui.getDialog().getButton("Delete from the queue", "Удалить из очереди").click();
  await expect(ui.getText("No address matches", "не подходит ни один адрес")).toBeVisible();
  expect(await demo.api.registry.count.query({ source: "queue" })).toEqual({ count: 478 });

  await ui.openPage("Events", "События");
  await ui.page.getByRole("combobox", { name: ui.translate("Log", "Журнал") }).selectOption("audit");
  await expect(ui.getRow("Validator drained", "Валидатор выведен").root).toContainText("admin");
  await ui.auditPage();

  await ui.openPage("Doctor", "Диагностика");
  await expect(ui.getPanel("In order", "В порядке").root).toBeVisible();
  await ui.auditPage();
}

describeEachLocale(() => {
  test("the operator workflow, from the first run to queue cleanup", async ({ ui, demo }) => {
    const steps = [
      monitorFirstRun,
      exportPassingAddresses,
      inspectFailures,
      drainFaultyValidator,
      startAnotherRun,
      pauseResumeAndCancelRun,
      deleteQueuedAddresses,
    ];
    for (const step of steps) await test.step(step.name, () => step(ui, demo));
  });
});
