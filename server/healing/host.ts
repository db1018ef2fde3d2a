/** The host-local inputs of self-healing: the file and variable off switches, and the configuration. */

import { lstatSync } from "node:fs";
import { join } from "node:path";
import type { LocalizedMessage } from "../../shared/contracts/common.ts";
import type { Policy } from "../../shared/contracts/healing.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import type { Context } from "../context.ts";
import type { Webhook } from "../notify/config.ts";
import { requireProvider } from "../providers/call-provider.ts";
import type { AddressProvider, RecoveryControl } from "../providers/provider.ts";

export interface HealingOptions {
  /** The value of `IPVET_HEALING`. */
  healingVariable?: string | undefined;
  webhooks?: Webhook[] | undefined;
}

/** True means switched off. */
export interface LocalSwitches {
  variable: boolean;
  file: boolean;
}

export interface HealingHost {
  getSwitches(): LocalSwitches;
  /** Lists the configuration that this server lacks to enforce `policy`. */
  getWarnings(policy: Policy): LocalizedMessage[];
}

const NO_WEBHOOK = {
  en: "No webhook is configured, and ipvet sends no mail: an escalation reaches only the log and the console.",
  ru: "Вебхуки не настроены, а писем ipvet не шлёт: эскалация попадёт только в журнал и в консоль.",
};

export const OFF_FILE = "healing.off";

/** Returns true if `lstat` fails, so that an unreadable off switch counts as set. */
function mayExist(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch {
    return true;
  }
}

export interface HealingContext extends Context {
  /** Omitted where self-healing does not run. */
  healing?: HealingHost | undefined;
}

export function requireRecovery(provider: AddressProvider | null): RecoveryControl {
  const { name, recovery } = requireProvider(provider);
  if (!recovery) throw new Error(`The provider ${name} cannot recover servers.`);
  return recovery;
}

export function createHealingHost(
  { dataDir, healingVariable = "", webhooks = [] }: HealingOptions & { dataDir: string },
  provider: AddressProvider | null,
): HealingHost {
  // Any value other than `on`, such as `0` or `false`, disables self-healing.
  const variable = !["", "on"].includes(healingVariable.trim().toLowerCase());
  return {
    getSwitches: () => ({ variable, file: mayExist(join(dataDir, OFF_FILE)) }),
    getWarnings({ mode, cloud }) {
      if (mode !== "enforce") return [];
      const warnings = webhooks.length === 0 ? [NO_WEBHOOK] : [];
      try {
        requireRecovery(provider).assertCredential(cloud ?? "");
      } catch (error) {
        warnings.push({
          en: `No validator can be recovered until the server has this credential. ${toErrorMessage(error)}`,
          ru: `Пока у сервера нет этих учётных данных, восстановить валидатор нельзя. ${toErrorMessage(error)}`,
        });
      }
      return warnings;
    },
  };
}
