/**
 * The soak's simulated cloud, echo and target, and the class of each address. Every slot has its own fixed IP in
 * 127.0.0.0/8, from which the echo and the target derive the floating IP that its traffic would use.
 */
import { createServer } from "node:http";
import { toAddress, toNumber } from "../../shared/address.ts";
import { systemClock } from "../../shared/clock.ts";
import type { SimulatedPort } from "../cloud/network.ts";
import { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { serveOnLoopback } from "../loopback.ts";
import { createSeededRandom } from "../random.ts";

/** 198.18.0.0/15 is reserved for benchmarks. No packet is sent there. */
const FIRST_ADDRESS = toNumber("198.18.0.0");
export const MAX_ADDRESSES = 2 ** 17;
const VALIDATOR_COUNT = 4;
/** A short soak gets fewer, so that each fault finds more addresses waiting than in flight. */
const getSlotCount = (size: number) => Math.min(Math.ceil(size / 400), 32);
const DELAYS = { readMs: 2, attachMs: [10, 40], detachMs: [5, 25], statusMs: [20, 200] } as const;

/**
 * `banned`: by the target. `customer`: attached from the start. `raced`: attached by a customer between ipvet's
 * read and its attach.
 */
export type AddressClass = "good" | "banned" | "customer" | "raced";
export const belongsToCustomer = (addressClass: AddressClass | undefined) =>
  addressClass === "customer" || addressClass === "raced";

const drawAddressClass = (sample: number): AddressClass =>
  sample < 0.01 ? "banned" : sample < 0.02 ? "customer" : sample < 0.025 ? "raced" : "good";

export type Fixture = Awaited<ReturnType<typeof startFixture>>;

export async function startFixture(size: number, seed: number) {
  const random = createSeededRandom(seed);
  const addressClasses = new Map<string, AddressClass>();
  for (let index = 0; index < size; index++)
    addressClasses.set(toAddress(FIRST_ADDRESS + index), drawAddressClass(random()));

  const cloud = new SimulatedCloud({ clock: systemClock, random, delays: DELAYS });
  cloud.addFloatingIps(addressClasses.keys());
  for (const [address, addressClass] of addressClasses)
    if (addressClass === "customer") cloud.customerAttach(address);
  cloud.on("beforeWrite", (address) => {
    if (addressClasses.get(address) === "raced" && !cloud.getAttachedSlot(address))
      cloud.customerAttach(address);
  });

  const ports: SimulatedPort[] = Array.from({ length: VALIDATOR_COUNT }, (_, index) =>
    cloud.addPort({
      name: `v${index + 1}`,
      fixedIps: Array.from({ length: getSlotCount(size) }, (_, slot) => `127.1.${index + 1}.${slot + 1}`),
    }),
  );

  const httpServer = createServer(({ url, socket: { remoteAddress: fixedIp = "" } }, response) => {
    const port = ports.find(({ slots }) => slots.has(fixedIp));
    const source = port ? cloud.getEgressAddress({ portId: port.id, fixedIp }) : fixedIp;
    response.statusCode = url === "/target" && addressClasses.get(source) === "banned" ? 403 : 200;
    response.end(source);
  });
  const { origin, close } = await serveOnLoopback(httpServer);

  return {
    cloud,
    addressClasses,
    ports,
    echoUrl: `${origin}/echo`,
    targetUrl: `${origin}/target`,
    async close() {
      await close();
      await cloud.close();
    },
  };
}
