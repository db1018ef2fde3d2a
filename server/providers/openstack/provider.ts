/** The `AddressProvider` for OpenStack: addresses are floating IPs, and a binding is a Neutron port's id. */
import { type AddressProvider, ProviderError } from "../provider.ts";
import { createAttachmentControl, toPresentAddress } from "./attachment.ts";
import type { CloudConfig } from "./config.ts";
import { diagnoseProject } from "./diagnosis.ts";
import { createNeutron } from "./neutron.ts";
import { createCompute } from "./nova.ts";
import { readPortFaults } from "./port-faults.ts";
import { createRecoveryControl } from "./recovery.ts";
import { discoverValidators, resolveSlots, toBindingState } from "./registration.ts";
import type { ClientOptions } from "./session.ts";

export function createOpenStackProvider(
  config: CloudConfig,
  loadNamedCloud: (name: string) => CloudConfig | null,
  clientOptions: ClientOptions,
): AddressProvider {
  const neutron = createNeutron(config, clientOptions);
  const nova = createCompute(config, clientOptions);
  const recovery = createRecoveryControl(loadNamedCloud, clientOptions);
  return {
    name: "default",
    checkHealth: neutron.ping,

    async assertSameProject(validators) {
      const { projectId, projectName } = await neutron.getIdentity();
      const foreign = validators.find(({ project_id }) => project_id !== projectId);
      if (!foreign) return;
      throw new ProviderError(
        "refused",
        `The credential is for the project ${projectName}, and ${foreign.id} was registered in ${foreign.project_id}. Start the server with that project's credential, or remove its validators.`,
      );
    },

    getAddressStates: (addresses, options) =>
      Promise.all(
        addresses.map(async (address) => {
          const floatingIp = await neutron.findFloatingIp(address, options);
          return floatingIp ? toPresentAddress(floatingIp) : { address, state: "absent", slot: null };
        }),
      ),

    listFreeAddresses: async (options) =>
      (await neutron.listFloatingIps({}, options))
        .map(toPresentAddress)
        .flatMap(({ address, state }) => (state === "free" ? [address] : [])),

    resolveSlots: (registration, options) => resolveSlots(neutron, registration, options),
    discoverValidators: (search, options) => discoverValidators(neutron, nova, search, options),
    getBinding: (portId, options) =>
      neutron.getPort(portId, options).then((port) => port && toBindingState(port)),
    readSlotFaults: (portId, options) => readPortFaults(neutron, portId, options),
    diagnose: (validators, traffic, options) => diagnoseProject(neutron, validators, traffic, options),
    attachment: createAttachmentControl(neutron),
    recovery,
    close: async () => void (await Promise.all([neutron.close(), nova.close(), recovery.close()])),
  };
}
