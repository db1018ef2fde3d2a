import { type AttachmentControl, type PresentAddress, ProviderError, type WriteResult } from "../provider.ts";
import type { FloatingIpUpdate, Neutron } from "./neutron.ts";
import type { FloatingIp } from "./neutron-rows.ts";

export function toPresentAddress(floatingIp: FloatingIp): PresentAddress {
  const { id, address, portId, fixedIp, forwarded, networkId } = floatingIp;
  const slot = portId === null ? null : { binding: portId, fixed_ip: fixedIp ?? "" };
  const state = slot ? "attached" : forwarded ? "in_use" : "free";
  return { address, state, slot, resourceId: id, networkId, resource: floatingIp };
}

/** Overlapping writes can both pass If-Match; the later one then gets a higher revision than expected. */
function toWriteResult(read: FloatingIp, { floatingIp: written, requestId }: FloatingIpUpdate): WriteResult {
  if (read.revision === null || written.revision === null) return { requestId, overlap: null };
  // The cloud's status update also increments the revision.
  const hasOverlap = written.revision > read.revision + 1 + Number(written.status !== read.status);
  const revisions = { read_revision: read.revision, written_revision: written.revision };
  return { requestId, overlap: hasOverlap ? revisions : null };
}

export const createAttachmentControl = (neutron: Neutron): AttachmentControl => ({
  acquireWritePermit: neutron.acquireWritePermit,
  setConcurrency: neutron.setConcurrency,

  async attachAddress({ resource }, { binding, fixed_ip }, options) {
    const read = resource as FloatingIp;
    const update = await neutron.attach(read, { portId: binding, fixedIp: fixed_ip }, options);
    if (update.floatingIp.fixedIp === fixed_ip) return toWriteResult(read, update);
    const message = `attach: the response shows ${read.address} on ${update.floatingIp.fixedIp}, not on ${fixed_ip}`;
    throw new ProviderError("unavailable", message, { requestId: update.requestId });
  },

  detachAddress: async ({ resource }, options) =>
    toWriteResult(resource as FloatingIp, await neutron.detach(resource as FloatingIp, options)),

  listAttachments: async (portIds, options) =>
    (await neutron.listFloatingIps({ portIds }, options)).map(toPresentAddress),
});
