/** The role that each mutation requires, listed explicitly to detect an accidental change. */
import { expect, test } from "vitest";
import { procedures } from "../api/procedures.ts";
import { addToDefect, raiseEscalation } from "../healing/escalations.ts";
import { CONTROL, POLICY } from "../healing/testing/healer.ts";
import { raiseNotice } from "../scheduler/notices.ts";
import { getIp, startHarness } from "../testing/harness.ts";
import { authorize } from "./principal.ts";

/** Ordered so that each request succeeds. */
const listMutations = (port_id) => [
  ["admin", "PUT /admin/config/orchestrator", { control_addresses: [CONTROL] }],
  ["admin", "PUT /admin/users/{name}", { role: "viewer", password: "a long enough password" }],
  ["admin", "DELETE /admin/users/{name}"],
  ["admin", "POST /admin/tokens", { name: "ci", role: "viewer" }],
  ["admin", "DELETE /admin/tokens/{id}"],
  ["admin", "PUT /admin/profiles/{name}", { checks: [] }],
  ["admin", "DELETE /admin/profiles/{name}"],
  ["admin", "POST /admin/validators", { id: "1", port_id }],
  ["operator", "POST /admin/validators/{id}/drain"],
  ["admin", "POST /admin/validators/{id}/token"],
  ["admin", "DELETE /admin/validators/{id}"],
  ["admin", "POST /admin/fleet/register", { name: "vm" }],
  ["admin", "POST /admin/probers", { id: "1" }],
  ["operator", "POST /admin/probers/{id}/drain"],
  ["admin", "POST /admin/probers/{id}/token"],
  ["admin", "DELETE /admin/probers/{id}"],
  ["operator", "POST /admin/runs", { addresses: [getIp(1), getIp(2)], profile: "self-check" }],
  ["operator", "DELETE /admin/hold"],
  ["operator", "POST /admin/runs/{id}/pause"],
  ["operator", "POST /admin/runs/{id}/resume"],
  ["operator", "POST /admin/ips/{ip}/front"],
  ["operator", "POST /admin/ips/{ip}/recheck"],
  ["operator", "POST /admin/recheck", { all: true }],
  ["operator", "DELETE /admin/ips/{ip}"],
  ["operator", "POST /admin/runs/{id}/cancel"],
  ["operator", "DELETE /admin/ips"],
  ["operator", "POST /admin/notices/dismiss", { id: "validator_check:1" }],
  ["admin", "POST /admin/healing/policies", POLICY],
  ["admin", "POST /admin/healing/policies/{version}/approve"],
  ["operator", "POST /admin/healing/off"],
  ["admin", "POST /admin/healing/on"],
  ["operator", "POST /admin/healing/faults", { detail: "tampered" }],
  ["operator", "POST /admin/healing/faults/{id}/clear"],
  ["operator", "POST /admin/healing/escalations/{id}/acknowledge"],
  ["operator", "POST /admin/healing/defects/{id}/close"],
];

/** Read-only routes that call external hosts or the cloud, are expensive, or list credentials. */
const RESTRICTED_READS = [
  ["admin", "GET /admin/users"],
  ["admin", "GET /admin/tokens"],
  ["admin", "POST /admin/checks/try"],
  ["operator", "GET /admin/doctor"],
  ["operator", "POST /admin/lists/preview"],
  ["operator", "GET /admin/lists/cloud"],
];

test("each route above the viewer role requires its expected role", () => {
  const restricted = procedures.filter(({ access }) => access === "admin" || access === "operator");
  expect(restricted.map(({ access, route }) => `${access} ${route}`).sort()).toEqual(
    [...listMutations(), ...RESTRICTED_READS].map(([role, route]) => `${role} ${route}`).sort(),
  );
});

test("a procedure without an access level rejects every role", () => {
  for (const role of ["admin", "validator"])
    expect(() => authorize({ name: "a", role }, undefined)).toThrow(
      expect.objectContaining({ code: "forbidden" }),
    );
});

test("every mutation records its actor", async () => {
  const harness = await startHarness({ validators: 0 });
  const { token } = await harness.call("POST /admin/tokens", { name: "noc", role: "admin" });
  await harness.context.writer.run((tx) => {
    raiseNotice(tx, "validator_check", "1", {});
    raiseEscalation(tx, { reason: "limit_reached", detail: null }, null);
    addToDefect(tx, "1", 1);
  });
  const { cloud } = harness;
  harness.echoDown = true;
  const countAuditEvents = () => harness.context.db.event.count({ where: { actor: "token:noc" } });

  let response = {};
  for (const [, route, body] of listMutations(cloud.addPort({ name: "vm", fixedIps: ["192.0.2.11"] }).id)) {
    const countBefore = await countAuditEvents();
    const path = route.replace("{ip}", getIp(1)).replace("tokens/{id}", `tokens/${response.id}`);
    response = await harness.call(path.replace(/\{\w+\}/, "1"), body, token);
    expect(await countAuditEvents(), route).toBe(countBefore + 1);
  }
});
