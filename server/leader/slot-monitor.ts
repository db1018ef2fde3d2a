import { sleep } from "../../shared/clock.ts";
import { type AddressProvider, ProviderError, type SlotLocation } from "../providers/provider.ts";
import { setPortFault } from "../scheduler/orphaned-attachments.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Slot } from "../state/rows.ts";
import { IDLE_TIMEOUT_MS, type Leader, repeatUntilAborted } from "./leader.ts";

/** The maximum age of the port read on which an attach is based. */
const MAX_READ_AGE_MS = 10_000;

type BindingRead = { startedAt: number; faults: ReturnType<AddressProvider["readSlotFaults"]> };

/** Detects port faults, with one cached read for all slots of a port. */
export class SlotMonitor {
  private readonly readCache = new Map<string, BindingRead>();

  constructor(
    private readonly leader: Leader,
    private readonly provider: AddressProvider,
  ) {}

  async findFault({ binding, fixed_ip }: SlotLocation): Promise<string | null> {
    const { clock, signal } = this.leader;
    let read = this.readCache.get(binding);
    if (!read || clock.monotonicNow() - read.startedAt >= MAX_READ_AGE_MS) {
      read = { startedAt: clock.monotonicNow(), faults: this.provider.readSlotFaults(binding, { signal }) };
      this.readCache.set(binding, read);
      read.faults.catch(() => this.invalidate(binding));
    }
    return (await read.faults)(fixed_ip);
  }

  invalidate(binding: string): void {
    this.readCache.delete(binding);
  }

  /** Polls the ports of blocked slots, and unblocks a slot once its port is fixed. */
  watchBlockedSlots(): Promise<void> {
    const { writer, clock, signal } = this.leader;
    const getBlockedSlots = (state: LiveState): Slot[] =>
      state.slots.getAll().filter(({ port_fault }) => port_fault);
    return repeatUntilAborted(this.leader, async () => {
      await writer.waitUntil((state) => getBlockedSlots(state).length > 0, IDLE_TIMEOUT_MS, signal);
      await sleep(clock, MAX_READ_AGE_MS, signal);
      if (signal.aborted) return;
      for (const slot of await writer.read(getBlockedSlots)) {
        try {
          const fault = await this.findFault(slot);
          await this.leader.run((tx) => setPortFault(tx, slot.id, fault));
        } catch (error) {
          // The slot stays blocked. Reconciliation reports the failing cloud read.
          if (!(error instanceof ProviderError)) throw error;
        }
      }
    });
  }
}
