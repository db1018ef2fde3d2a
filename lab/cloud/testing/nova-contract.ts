/** The Nova behaviour that self-healing depends on. It runs against the real Nova and the simulated one. */
import { describe, expect, test } from "vitest";
import type { Compute } from "../../../server/providers/openstack/nova.ts";
import type { Server } from "../../../server/providers/provider.ts";

export type ServerState =
  "active" | "stopped" | "paused" | "suspended" | "error" | "locked" | "migrating" | "migrated";

export interface NovaFixture {
  /** Has the healer's credential. */
  compute: Compute;
  /** Has a credential with which Nova's compute service cannot read the image. */
  getComputeWithoutImageAccess(serverId: string): Promise<Compute>;
  imageId: string;
  /** Resolves with the id of a new server, whose actions do not finish before `finishAction`. */
  createServer(state: ServerState): Promise<string>;
  failHypervisor(serverId: string): void;
  finishAction(serverId: string): Promise<void>;
}

type Action = "reboot" | "rebuild";

const UNKNOWN_ID = "99999999-9999-4999-8999-999999999999";
const TASK_STATES = { reboot: "reboot_started_hard", rebuild: "rebuild_spawning" };
const CONFLICT = { failure: "refused", details: { status: 409, type: "conflictingRequest" } };

export function describeNovaContract(title: string, getFixture: () => NovaFixture): void {
  const startAction = (action: Action, id: string, compute = getFixture().compute) =>
    action === "rebuild" ? compute.rebuild(id, getFixture().imageId) : compute.reboot(id);

  const waitForServer = (id: string, expected: Partial<Server>) =>
    expect
      .poll(() => getFixture().compute.getServer(id), { timeout: 120_000, interval: 200 })
      .toMatchObject(expected);

  describe(title, () => {
    test.each<[Action, ServerState, string, string]>([
      ["reboot", "active", "HARD_REBOOT", "ACTIVE"],
      ["reboot", "stopped", "SHUTOFF", "ACTIVE"],
      ["reboot", "paused", "PAUSED", "ACTIVE"],
      ["reboot", "suspended", "SUSPENDED", "ACTIVE"],
      ["reboot", "error", "ERROR", "ACTIVE"],
      ["rebuild", "active", "REBUILD", "ACTIVE"],
      ["rebuild", "stopped", "REBUILD", "SHUTOFF"],
      ["rebuild", "error", "REBUILD", "ACTIVE"],
    ])(
      "%s of a server that is %s shows %s, excludes other actions, and ends in %s",
      async (action, state, during, after) => {
        const { compute, createServer, finishAction } = getFixture();
        const id = await createServer(state);
        const { requestId } = await startAction(action, id);
        // Otherwise the healer could take the action as finished before it has begun.
        expect((await compute.getServer(id)).taskState).not.toBeNull();
        await waitForServer(id, { status: during, taskState: TASK_STATES[action] });
        await expect(startAction("reboot", id)).rejects.toMatchObject(CONFLICT);
        await expect(startAction("rebuild", id)).rejects.toMatchObject(CONFLICT);
        await finishAction(id);
        await waitForServer(id, { status: after, taskState: null });
        expect(await compute.hasActionFailed(id, requestId)).toBe(false);
      },
    );

    test.each<[ServerState, Partial<Server>, Action[]]>([
      ["locked", { status: "ACTIVE", locked: true }, ["reboot", "rebuild"]],
      ["migrating", { status: "RESIZE", taskState: "resize_migrating" }, ["reboot", "rebuild"]],
      ["migrated", { status: "VERIFY_RESIZE", taskState: null }, ["reboot", "rebuild"]],
      ["paused", { status: "PAUSED", taskState: null }, ["rebuild"]],
    ])("a server that is %s shows %o and rejects %o", async (state, expected, actions) => {
      const id = await getFixture().createServer(state);
      await waitForServer(id, expected);
      for (const action of actions) await expect(startAction(action, id)).rejects.toMatchObject(CONFLICT);
    });

    test.each<Action>(["reboot", "rebuild"])(
      "a %s that the hypervisor fails ends in ERROR",
      async (action) => {
        const { compute, createServer, failHypervisor, finishAction } = getFixture();
        const id = await createServer("active");
        failHypervisor(id);
        const { requestId } = await startAction(action, id);
        await finishAction(id);
        await waitForServer(id, { status: "ERROR", taskState: null });
        await expect.poll(() => compute.hasActionFailed(id, requestId), { timeout: 120_000 }).toBe(true);
      },
    );

    test("a rebuild without access to the image is accepted, fails, and leaves the server ACTIVE", async () => {
      const { compute, createServer, getComputeWithoutImageAccess, finishAction } = getFixture();
      const id = await createServer("active");
      const { requestId } = await startAction("rebuild", id, await getComputeWithoutImageAccess(id));
      await finishAction(id);
      await waitForServer(id, { status: "ACTIVE", taskState: null });
      expect(await compute.hasActionFailed(id, requestId)).toBe(true);
    });

    test("an unknown server, image or request id", async () => {
      const { compute, createServer } = getFixture();
      const id = await createServer("active");
      expect(await compute.getServer(UNKNOWN_ID)).toBeNull();
      expect(await compute.hasActionFailed(id, `req-${UNKNOWN_ID}`)).toBe(false);
      await expect(compute.reboot(UNKNOWN_ID)).rejects.toMatchObject({
        failure: "refused",
        details: { status: 404 },
      });
      await expect(compute.rebuild(id, UNKNOWN_ID)).rejects.toMatchObject({
        failure: "refused",
        message: expect.stringContaining("Cannot find image for rebuild"),
        details: { status: 400 },
      });
    });
  });
}
