/** The faults that the soak injects. Each resolves when it has ended and every process has been restarted. */
import { setTimeout as delay } from "node:timers/promises";
import type { Random } from "../../shared/clock.ts";
import { waitFor } from "../environment/wait.ts";
import { pickRandom } from "../random.ts";
import type { ChildProgram } from "./child-program.ts";
import type { Cluster, Replica, Topology } from "./cluster.ts";
import type { InvariantChecker } from "./invariant-checker.ts";
import type { SmallDisk } from "./small-disk.ts";

export const LEASE_SECONDS = 10;
/** Longer than a lease, so that the soak detects a lease that expires because of the outage. */
const OUTAGE_MS = (LEASE_SECONDS + 2) * 1000;
const PADDING_WRITES = 50;

export interface Target {
  cluster: Cluster;
  agents: ChildProgram[];
  disk: SmallDisk;
  checker: InvariantChecker;
  random: Random;
  /** Records the time from now until the next cloud write by any process other than `stopped`. */
  measureRecovery(stopped?: Replica): void;
}

async function restartProgram(child: ChildProgram, downMs: number): Promise<void> {
  await child.kill();
  await delay(downMs);
  child.start();
}

async function killAgent({ agents, checker, random }: Target, downMs: number): Promise<void> {
  const agent = pickRandom(agents, random);
  const waitForReconnect = checker.expectDowntime(agent);
  await restartProgram(agent, downMs);
  await waitForReconnect();
}

/** Pauses the leader repeatedly, until PostgreSQL shows that its state matches `inTransaction`. */
async function pauseLeader(target: Target, inTransaction: boolean): Promise<void> {
  const { cluster, checker, measureRecovery } = target;
  const leader = await cluster.waitForLeader();
  const state = inTransaction ? "in a transaction" : "between transactions";
  await waitFor(`the leader to be ${state}`, async () => {
    leader.pause();
    const lock = (await cluster.listLocks("write")).find(({ server }) => server === leader);
    if (inTransaction ? lock?.granted : !lock) return true;
    leader.resume();
    return false;
  });
  measureRecovery(leader);
  await Promise.all([cluster.waitForLeader(leader), delay(OUTAGE_MS)]);
  checker.markLeadershipLost(leader);
  leader.resume();
}

async function fillDisk({ cluster, disk, measureRecovery }: Target): Promise<void> {
  let hasFailed = false;
  const onLogLine = ({ msg }: { msg?: string }) => {
    hasFailed ||= msg === "Database transaction failed";
  };
  for (const server of cluster.servers) server.on("line", onLogLine);
  try {
    await waitFor("a write to fail on the full disk", async () => {
      if (!disk.fill()) return false;
      // The database reuses its log, which may have room for all the work that is queued.
      for (let count = 0; count < PADDING_WRITES && !hasFailed; count++)
        await cluster.api.profiles.put.mutate({ name: "padding", checks: [] }).catch(() => {});
      return hasFailed;
    });
    // The database may free some space, as when it recycles its log.
    const endsAt = performance.now() + OUTAGE_MS;
    await waitFor("the outage to end", async () => disk.fill() && performance.now() > endsAt);
  } finally {
    disk.free();
    for (const server of cluster.servers) server.off("line", onLogLine);
  }
  // PostgreSQL may have exited when it could not write its log. If it is still running, this start fails.
  await cluster.postgres?.start().catch(() => {});
  measureRecovery();
}

export const FAULTS = {
  async "leader killed"({ cluster, random, measureRecovery }: Target) {
    const leader = await cluster.waitForLeader();
    measureRecovery(leader);
    await restartProgram(leader, 200 + random() * 300);
  },
  async "follower killed"({ cluster, random }: Target) {
    const leader = await cluster.waitForLeader();
    const followers = cluster.servers.filter((server) => server !== leader);
    await restartProgram(pickRandom(followers, random), random() * 500);
  },
  "agent killed": (target: Target) => killAgent(target, target.random() * 500),
  "agent killed, and down past its leases": (target: Target) => killAgent(target, OUTAGE_MS),
  async "server paused"({ cluster, measureRecovery }: Target) {
    const server = await cluster.waitForLeader();
    server.pause();
    await delay(OUTAGE_MS);
    server.resume();
    measureRecovery();
  },
  "leader paused": (target: Target) => pauseLeader(target, false),
  "leader paused in a transaction": (target: Target) => pauseLeader(target, true),
  async "PostgreSQL crashed"({ cluster: { postgres }, measureRecovery }: Target) {
    await postgres?.stop("immediate");
    await delay(OUTAGE_MS);
    await postgres?.start();
    measureRecovery();
  },
  async "PostgreSQL restarted"({ cluster: { postgres }, measureRecovery }: Target) {
    await postgres?.stop("fast");
    await postgres?.start();
    measureRecovery();
  },
  "disk full": fillDisk,
};
export type Fault = keyof typeof FAULTS;

const KILLS: Record<Topology, Fault[]> = {
  sqlite: ["leader killed", "agent killed"],
  replicas: ["leader killed", "agent killed", "follower killed", "leader killed", "agent killed"],
};
const OUTAGES: Record<Topology, Fault[]> = {
  sqlite: ["server paused", "disk full"],
  replicas: [
    "leader paused",
    "leader paused in a transaction",
    "PostgreSQL crashed",
    "PostgreSQL restarted",
    "disk full",
  ],
};

/** Each outage once and `kills` kills, shuffled by `random`. */
export function planFaults(form: Topology, kills: number, random: Random): Fault[] {
  const rotation = Array.from({ length: kills }, () => KILLS[form]).flat();
  const last: Fault[] = kills >= 10 ? ["agent killed, and down past its leases"] : [];
  return [...rotation.slice(0, kills - last.length), ...last, ...OUTAGES[form]]
    .map((fault) => ({ fault, sortKey: random() }))
    .sort((a, b) => a.sortKey - b.sortKey)
    .map(({ fault }) => fault);
}
