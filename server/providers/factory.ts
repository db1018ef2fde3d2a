/** The only file outside a provider's directory that imports from it. */
import type { CloudConfig } from "./openstack/config.ts";
import { createOpenStackProvider } from "./openstack/provider.ts";
import type { ClientOptions } from "./openstack/session.ts";
import type { AddressProvider } from "./provider.ts";

export { loadCloudConfig } from "./openstack/config.ts";

export interface ProviderConfig {
  cloud: CloudConfig | null;
  /** Loads the entry of clouds.yaml that a healing policy names. Without it, no recovery action can be taken. */
  loadNamedCloud?: ((name: string) => CloudConfig | null) | undefined;
}

/** Null if no cloud is configured. */
export const createProvider = (
  { cloud, loadNamedCloud = () => null }: ProviderConfig,
  options: ClientOptions,
): AddressProvider | null => cloud && createOpenStackProvider(cloud, loadNamedCloud, options);
