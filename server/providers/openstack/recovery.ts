import type { RecoveryControl, RecoveryOptions } from "../provider.ts";
import type { CloudConfig } from "./config.ts";
import { type Compute, createCompute } from "./nova.ts";
import type { ClientOptions } from "./session.ts";

export function createRecoveryControl(
  loadNamedCloud: (name: string) => CloudConfig | null,
  clientOptions: ClientOptions,
): RecoveryControl & { close(): Promise<void> } {
  let cached: { configJson: string; nova: Compute } | undefined;

  function loadConfig(name: string): CloudConfig {
    const config = loadNamedCloud(name);
    if (!config) throw new Error(`This server has no cloud "${name}".`);
    return config;
  }

  /** The entry is loaded for each call, so that a replaced credential needs no restart. */
  async function getNova({ credential }: RecoveryOptions): Promise<Compute> {
    const config = loadConfig(credential);
    const configJson = JSON.stringify(config);
    if (cached?.configJson !== configJson) {
      const previous = cached;
      cached = { configJson, nova: createCompute(config, clientOptions) };
      await previous?.nova.close();
    }
    return cached.nova;
  }

  return {
    assertCredential: loadConfig,
    checkHealth: async (options) => (await getNova(options)).ping(options),
    getServer: async (id, options) => (await getNova(options)).getServer(id, options),
    rebootServer: async (id, options) => (await getNova(options)).reboot(id, options),
    rebuildServer: async (id, imageId, options) => (await getNova(options)).rebuild(id, imageId, options),
    hasActionFailed: async (id, requestId, options) =>
      (await getNova(options)).hasActionFailed(id, requestId, options),
    close: async () => cached?.nova.close(),
  };
}
