import { AppError, toErrorMessage } from "../../shared/errors.ts";
import type { AddressProvider } from "./provider.ts";

export function requireProvider(provider: AddressProvider | null): AddressProvider {
  if (provider) return provider;
  const message = "No cloud is configured. Start the server with OS_CLOUD naming an entry of clouds.yaml.";
  throw new AppError("no_cloud", message);
}

/** Makes a call for an API request, and turns its failure into an error for the user. */
export async function callProvider<Value>(
  provider: AddressProvider | null,
  call: (provider: AddressProvider) => Promise<Value>,
): Promise<Value> {
  return call(requireProvider(provider)).catch((cause) => {
    if (cause instanceof AppError) throw cause;
    throw new AppError("unavailable", `The cloud could not be read: ${toErrorMessage(cause)}`, { cause });
  });
}
