/** The controller's cloud operations: inspect a server, send an action, and read its status. */

import type { HealingReason, Policy } from "../../shared/contracts/healing.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import type { Leader } from "../leader/leader.ts";
import { requireProvider } from "../providers/call-provider.ts";
import { ProviderError, type Server } from "../providers/provider.ts";
import type { ControllerOperations } from "./controller/controller.ts";
import type { Obstacle } from "./controller/snapshot.ts";
import { PENDING } from "./controller/verify.ts";
import { type HealingHost, requireRecovery } from "./host.ts";

/** PAUSED and SUSPENDED are deliberate states, and a rebuild does not start a SHUTOFF server. */
const RECOVERABLE_STATUSES: Record<Policy["action"], string[]> = {
  reboot: ["ACTIVE", "ERROR", "SHUTOFF"],
  rebuild: ["ACTIVE", "ERROR"],
};

const toObstacle = (reason: HealingReason, detail: string | null = null): Obstacle => ({ reason, detail });

function findServerObstacle(server: Server | null, { action }: Policy): Obstacle | null {
  if (!server)
    return toObstacle("wrong_server", "Nova does not find the server with the healer's credential.");
  if (server.locked) return toObstacle("server_locked");
  if (server.taskState || !RECOVERABLE_STATUSES[action].includes(server.status))
    return toObstacle("server_not_ready", `The server state is ${server.taskState ?? server.status}.`);
  return action === "rebuild" && server.imageId === null ? toObstacle("volume_backed") : null;
}

export function createNovaOperations(
  leader: Leader,
  host: HealingHost,
): Pick<ControllerOperations, "inspectServer" | "sendAction" | "getActionStatus"> {
  const { provider, signal } = leader;
  const getServer = async ({ cloud = "" }: Policy, id: string) =>
    requireRecovery(provider).getServer(id, { credential: cloud, signal });

  // The credential's access rules may exclude this read. Only the control address verifies it then.
  const hasActionFailed = ({ cloud = "" }: Policy, id: string, requestId: string) =>
    requireRecovery(provider)
      .hasActionFailed(id, requestId, { credential: cloud, signal })
      .catch(() => false);

  async function inspectPort(
    policy: Policy,
    binding: string,
    serverId: string | null,
  ): Promise<Obstacle | null> {
    // In `observe` mode the credential is optional.
    const obstacle =
      serverId && policy.cloud ? findServerObstacle(await getServer(policy, serverId), policy) : null;
    // Read the port last, to minimize the time in which it can move before the action.
    const port = await requireProvider(provider).getBinding(binding, { signal });
    if (serverId && port?.serverId === serverId) return obstacle;
    if (!port) return toObstacle("wrong_server", "The port no longer exists.");
    return toObstacle("wrong_server", `The port is on ${port.serverId ?? "no server"}.`);
  }

  function beforeSend(): void {
    leader.assertHeld();
    if (Object.values(host.getSwitches()).includes(true))
      throw new Error("Self-healing was switched off before the Nova request was sent.");
  }

  return {
    async inspectServer(policy, validatorId) {
      const validator = await leader.writer.read(({ validators }) => validators.get(validatorId));
      if (!validator) return toObstacle("drained");
      return inspectPort(policy, validator.binding, validator.server_id).catch((error) => {
        // A request aborted by shutdown is not a cloud failure.
        signal.throwIfAborted();
        return toObstacle("cloud_down", toErrorMessage(error));
      });
    },

    async sendAction({ cloud = "", image_id }, serverId) {
      try {
        const recovery = requireRecovery(provider);
        const options = { credential: cloud, signal, beforeSend };
        const { requestId } = await (image_id
          ? recovery.rebuildServer(serverId, image_id, options)
          : recovery.rebootServer(serverId, options));
        return { outcome: "restarting", requestId };
      } catch (error) {
        const errorFields = {
          detail: toErrorMessage(error),
          requestId: error instanceof ProviderError ? error.details.requestId : null,
        };
        // Unless Nova rejected the request, the action may have started, so verification continues.
        return error instanceof ProviderError && error.failure === "refused"
          ? { outcome: "failed", reason: "action_refused", ...errorFields }
          : { outcome: "restarting", ...errorFields };
      }
    },

    async getActionStatus(policy, { serverId, requestId }) {
      const server = await getServer(policy, serverId).catch(() => null);
      if (!server || server.taskState) return PENDING;
      if (requestId && (await hasActionFailed(policy, serverId, requestId))) {
        const command = `openstack server event show ${serverId} ${requestId}`;
        return { state: "failed", detail: `The server is ${server.status}. For the cause, run: ${command}` };
      }
      return server.status === "ACTIVE" ? { state: "finished" } : PENDING;
    },
  };
}
