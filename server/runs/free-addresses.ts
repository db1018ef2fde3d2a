import { toAddress, toNumber } from "../../shared/address.ts";
import { type AddressList, readTexts } from "../../shared/address-lists/read.ts";
import type { Context } from "../context.ts";
import { callProvider } from "../providers/call-provider.ts";
import { INTERACTIVE } from "../providers/provider.ts";

/** In numeric order. */
export async function listFreeAddresses({ provider }: Context, signal?: AbortSignal): Promise<AddressList> {
  const addresses = await callProvider(provider, (cloud) =>
    cloud.listFreeAddresses({ signal, ...INTERACTIVE }),
  );
  return readTexts(Array.from(Uint32Array.from(addresses, toNumber).sort(), toAddress));
}
