import { openStore } from "../../db/open.ts";
import { addToDefect, raiseFault } from "../../healing/escalations.ts";
import { getIp, getIpRange, startHarness } from "../../testing/harness.ts";

/** One address has three cycles, each with a failed self-check, and another has one. Self-healing has a record too. */
export async function startWithHistory() {
  const harness = await startHarness({ validators: 2 });
  await harness.call("PUT /admin/profiles/web", {
    checks: [{ id: "portal", kind: "tcp", host: "example.org", port: 443 }],
  });
  for (let cycle = 1; cycle <= 3; cycle++) {
    await harness.submit(cycle === 1 ? getIpRange(1, 2) : [getIp(1)], "web", {
      name: `Проверка "${cycle}" \\ \u2028🙂`,
    });
    await harness.v1.failSelfCheck();
    await harness.v2.completeAttempt();
    if (cycle === 1) await harness.v2.completeAttempt();
  }
  await harness.context.writer.run((tx) => {
    raiseFault(tx, "noc", "suspected_intrusion", "A login from nowhere.");
    addToDefect(tx, "v1", 1);
  });
  return harness;
}

/** Every row of every table, in an order that does not depend on the database. */
export async function readAllTables(location) {
  const store = await openStore(location, "snapshot");
  const contents = {};
  const getSortKey = (row) => JSON.stringify(Object.values(row).filter((value) => typeof value !== "object"));
  for (const table of (await store.listTables()).filter((name) => name !== "migrations")) {
    contents[table] = [];
    for await (const rows of store.readRows(table)) contents[table].push(...rows);
    contents[table].sort((a, b) => (a.id ?? 0) - (b.id ?? 0) || getSortKey(a).localeCompare(getSortKey(b)));
  }
  await store.close();
  return contents;
}
