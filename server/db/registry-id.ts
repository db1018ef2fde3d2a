/** Shifting an address by 2³¹ maps it to a signed 32-bit column and keeps its order. */
import { toAddress, toNumber } from "../../shared/address.ts";

const SHIFT = 2 ** 31;

/** The initial cursor for a scan of all addresses. It is the id of 0.0.0.0, which no list may hold. */
export const MIN_REGISTRY_ID = -SHIFT;

export const numberToRegistryId = (number: number): number => number - SHIFT;
export const toRegistryId = (address: string): number => toNumber(address) - SHIFT;
export const registryIdToAddress = (id: number): string => toAddress(id + SHIFT);
