/** Registers the project's existing VMs by name or tag, in one transaction. It is idempotent. */
import type { z } from "zod";
import { name } from "../../shared/contracts/common.ts";
import type { DiscoveredValidator, fleetSearch } from "../../shared/contracts/fleet.ts";
import type { Context } from "../context.ts";
import { callProvider } from "../providers/call-provider.ts";
import { type BindingState, type DiscoveredServer, INTERACTIVE } from "../providers/provider.ts";
import type { Tx } from "../state/transaction.ts";
import { replaceToken } from "./agents.ts";
import { storeValidator } from "./validators.ts";

type Search = z.output<typeof fleetSearch>;

const describeSlots = ({ binding, fixedIps }: BindingState, slots: string[]) => ({
  port_id: binding,
  slots,
  kept_ip: fixedIps.find((ip) => !slots.includes(ip)) ?? null,
});

function registerServer(
  tx: Tx,
  actor: string,
  search: Search,
  server: DiscoveredServer,
  allServers: DiscoveredServer[],
): DiscoveredValidator {
  const defaults = {
    id: server.name,
    server_id: server.id,
    detail: null,
    port_id: null,
    slots: [],
    kept_ip: null,
    token: null,
  };
  const reject = (detail: string): DiscoveredValidator => ({ ...defaults, outcome: "refused", detail });

  for (const { id, binding } of tx.validators.getAll()) {
    const bindingState = server.bindings.find((candidate) => candidate.binding === binding);
    if (!bindingState) continue;
    const slots = tx.slots.findBy("validator", id).map(({ fixed_ip }) => fixed_ip);
    const token =
      search.new_tokens && !search.dry_run ? replaceToken(tx, actor, "validator", id).token : null;
    return { ...defaults, ...describeSlots(bindingState, slots), id, outcome: "known", token };
  }

  if (!name.safeParse(server.name).success)
    return reject("Its name cannot be a validator's id. Rename it, or use `ipvet fleet add`.");
  const isDuplicate = allServers.some((other) => other !== server && other.name === server.name);
  if (isDuplicate || tx.validators.get(server.name))
    return reject("Another server or validator has this name. Rename it, or use `ipvet fleet add`.");
  const { spec } = server;
  if (typeof spec === "string") return reject(spec);
  const token = search.dry_run ? null : storeValidator(tx, actor, server.name, spec).token;
  return { ...defaults, ...describeSlots(spec, spec.slots), outcome: "new", token };
}

export async function registerServers(
  context: Context,
  actor: string,
  search: Search,
): Promise<DiscoveredValidator[]> {
  const { provider, writer } = context;
  const servers = await callProvider(provider, (cloud) => cloud.discoverValidators(search, INTERACTIVE));
  return writer.run((tx) => servers.map((server) => registerServer(tx, actor, search, server, servers)));
}
