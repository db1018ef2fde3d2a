import { toNumber } from "../../address.ts";

const NODE_COUNT = 24;

/** Encodes maps, short strings and small numbers in the MaxMind DB data format. */
function encodeValue(value) {
  if (typeof value === "number") return [(6 << 5) | 1, value];
  if (typeof value === "string") return [(2 << 5) | value.length, ...Buffer.from(value)];
  const entries = Object.entries(value);
  return [(7 << 5) | entries.length, ...entries.flat().flatMap(encodeValue)];
}

/** A MaxMind-format database that holds one record, for the /24 of `address`. */
export function createMmdb(address, record) {
  const tree = Buffer.alloc(NODE_COUNT * 6);
  for (let node = 0; node < NODE_COUNT; node++) {
    const bit = (toNumber(address) >>> (31 - node)) & 1;
    tree.writeUIntBE(node === NODE_COUNT - 1 ? NODE_COUNT + 16 : node + 1, node * 6 + bit * 3, 3);
    tree.writeUIntBE(NODE_COUNT, node * 6 + (1 - bit) * 3, 3);
  }
  const metadata = {
    node_count: NODE_COUNT,
    record_size: 24,
    ip_version: 4,
    binary_format_major_version: 2,
    build_epoch: 1,
  };
  const marker = Buffer.from("\xab\xcd\xefMaxMind.com", "latin1");
  return Buffer.concat([
    tree,
    Buffer.alloc(16),
    Buffer.from(encodeValue(record)),
    marker,
    Buffer.from(encodeValue(metadata)),
  ]);
}
