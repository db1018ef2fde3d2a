/** Changes the state of a Nova server in the lab, as its owner or the cloud's operator would. */
import { waitFor } from "../environment/wait.ts";
import type { LabProject } from "./fixture.ts";

/** For each operation: its request body, and the status in which it ends. */
const OPERATIONS = {
  stop: [{ "os-stop": null }, "SHUTOFF"],
  pause: [{ pause: null }, "PAUSED"],
  unpause: [{ unpause: null }, "ACTIVE"],
  suspend: [{ suspend: null }, "SUSPENDED"],
  lock: [{ lock: null }, "ACTIVE"],
  unlock: [{ unlock: null }, "ACTIVE"],
  setError: [{ "os-resetState": { state: "error" } }, "ERROR"],
  migrate: [{ migrate: null }, "VERIFY_RESIZE"],
} as const;

type Operation = keyof typeof OPERATIONS;

export async function waitForServerState(
  lab: LabProject,
  serverId: string,
  status: string,
  taskState: string | null = null,
): Promise<void> {
  await waitFor(`server ${serverId} to have status ${status} and task state ${taskState}`, async () => {
    const { server } = await lab.member.callCompute(`GET /servers/${serverId}`);
    return server.status === status && server["OS-EXT-STS:task_state"] === taskState;
  });
}

/** Resolves when the operation has finished. */
export async function runServerOperation(lab: LabProject, serverId: string, name: Operation): Promise<void> {
  const [body, status] = OPERATIONS[name];
  await lab.admin.callCompute(`POST /servers/${serverId}/action`, body);
  await waitForServerState(lab, serverId, status);
}

/** Starts a cold migration that blocks in the hypervisor. The returned function lets it reach `VERIFY_RESIZE`. */
export async function startBlockedMigration(lab: LabProject, serverId: string): Promise<() => Promise<void>> {
  const unblock = lab.injectHypervisorFault(serverId, "block");
  await lab.admin.callCompute(`POST /servers/${serverId}/action`, { migrate: null });
  await waitForServerState(lab, serverId, "RESIZE", "resize_migrating");
  return () => {
    unblock();
    return waitForServerState(lab, serverId, "VERIFY_RESIZE");
  };
}
