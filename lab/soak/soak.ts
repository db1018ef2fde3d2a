/** One soak: addresses are submitted in batches, and one fault is injected while each batch is in progress. */
import { join } from "node:path";
import { openDatabase } from "../../server/db/open.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import { resolvePackagePath } from "../../shared/paths.ts";
import { waitFor } from "../environment/wait.ts";
import { createSeededRandom } from "../random.ts";
import { ChildProgram, type MemoryUsage } from "./child-program.ts";
import { Cluster, type Replica, type Topology } from "./cluster.ts";
import { FAULTS, type Fault, LEASE_SECONDS, planFaults } from "./faults.ts";
import { belongsToCustomer, type Fixture, startFixture } from "./fixture.ts";
import { InvariantChecker } from "./invariant-checker.ts";
import type { SmallDisk } from "./small-disk.ts";

/** The last addresses run without faults, so that the processes live long enough for a memory leak to show. */
const FAULT_FREE_SHARE = 0.4;
/** The share of the fault-free phase during which compiled code and caches still grow. */
const WARM_UP_SHARE = 0.25;
const MAX_GROWTH_BYTES = 5 * 2 ** 20;
const MAX_RESIDENT_BYTES = 512 * 2 ** 20;

export interface SoakOptions {
  form: Topology;
  size: number;
  kills: number;
  seed: number;
  directory: string;
  disk: SmallDisk;
  signal: AbortSignal;
  printProgress(text: string): void;
}

export type Outcome = Awaited<ReturnType<Soak["run"]>>;

export async function runSoak(options: SoakOptions): Promise<Outcome> {
  const fixture = await startFixture(options.size, options.seed);
  const soak = new Soak(options, fixture);
  try {
    return await soak.run();
  } finally {
    await soak.close();
    await fixture.close();
  }
}

class Soak {
  private readonly cluster: Cluster;
  private readonly agents: ChildProgram[] = [];
  private readonly unsubmitted: string[];
  /** The number of submitted addresses that must be attached to a slot. */
  private expectedReleaseCount = 0;
  private readonly recoveriesMs: Partial<Record<Fault, number[]>> = {};

  constructor(
    private readonly options: SoakOptions,
    private readonly fixture: Fixture,
  ) {
    const { form, directory, disk } = options;
    const settings = {
      echo_urls: [fixture.echoUrl],
      lease_seconds: LEASE_SECONDS,
      heartbeat_timeout_seconds: LEASE_SECONDS,
      cloud_max_concurrency: 128,
    };
    this.cluster = new Cluster({ form, directory, disk: disk.path, cloud: fixture.cloud, settings });
    this.unsubmitted = [...fixture.addressClasses.keys()];
  }

  async run() {
    await this.cluster.start();
    const checker = new InvariantChecker(this.fixture, this.cluster);
    await this.startAgents(checker);

    const startedAt = performance.now();
    const faults = await this.injectFaults(checker);
    const faultFreeAt = performance.now();
    const faultFreeCount = this.unsubmitted.length;
    const memory = await this.measureMemory(checker);
    const endedAt = performance.now();

    await Promise.all(this.children.map((child) => child.kill()));
    const database = await openDatabase(this.cluster.database);
    const statistics = await checker.audit(database.reader).finally(() => database.close());
    return {
      ...statistics,
      violations: checker.violations,
      faults,
      recoveriesMs: this.recoveriesMs,
      memory,
      seconds: (endedAt - startedAt) / 1000,
      faultFreePerSecond: (1000 * faultFreeCount) / (endedAt - faultFreeAt),
    };
  }

  async close(): Promise<void> {
    await Promise.all(this.agents.map((agent) => agent.kill()));
    await this.cluster.close();
  }

  private get children(): ChildProgram[] {
    return [...this.cluster.servers, ...this.agents];
  }

  private async startAgents(checker: InvariantChecker): Promise<void> {
    const { api, url } = this.cluster;
    const checks = [{ id: "target", kind: "http" as const, url: this.fixture.targetUrl }];
    await api.profiles.put.mutate({ name: "soak", checks });
    for (const { name, id, fixedIps } of this.fixture.ports) {
      const { token } = await api.validators.add.mutate({ id: name, port_id: id, fixed_ips: fixedIps });
      const agent = new ChildProgram({
        name,
        args: [resolvePackagePath("dist/ipvet-agent.cjs"), "validator"],
        env: { IPVET_SERVER: url, IPVET_TOKEN: token },
        logFile: join(this.options.directory, `${name}.log`),
      });
      this.agents.push(agent);
      checker.watchAgent(agent);
      agent.start();
    }
  }

  private async injectFaults(checker: InvariantChecker): Promise<Fault[]> {
    const { form, kills, seed, size, disk, printProgress } = this.options;
    const { cluster, agents } = this;
    const random = createSeededRandom(seed + 1);
    const faults = planFaults(form, kills, random);
    const batchSize = Math.floor((size * (1 - FAULT_FREE_SHARE)) / faults.length);

    for (const [index, fault] of faults.entries()) {
      await this.submitAddresses(batchSize);
      await this.waitForReleases(checker, this.expectedReleaseCount - batchSize * (0.6 + 0.3 * random()));
      printProgress(`${index + 1} of ${faults.length}, at ${checker.released.size} addresses: ${fault}`);
      const measureRecovery = (stopped?: Replica) => this.measureRecovery(fault, stopped);
      await FAULTS[fault]({ cluster, agents, disk, checker, random, measureRecovery });
      await cluster.waitUntilReady();
    }
    return faults;
  }

  private async measureMemory(checker: InvariantChecker) {
    const sampleMemory = () => Promise.all(this.children.map((child) => child.getMemoryUsage()));
    const remainingCount = this.unsubmitted.length;
    await this.submitAddresses(remainingCount);
    await this.waitForReleases(checker, this.expectedReleaseCount - remainingCount * (1 - WARM_UP_SHARE));
    const early = await sampleMemory();
    await this.waitForReleases(checker, this.expectedReleaseCount);
    const late = await sampleMemory();
    await this.waitUnlessCrashed("every run to finish", async () => {
      const { items } = await this.cluster.api.runs.list.query({ limit: 1000 });
      return items.every(({ finished_at }) => finished_at !== null);
    });
    // A control attempt that confirms a run's last result is released just after the run has finished.
    await this.waitUnlessCrashed("every validator to be idle", async () => {
      const { items } = await this.cluster.api.validators.list.query({ limit: 1000 });
      return items.every(({ state }) => state === "idle");
    });

    return this.children.map(({ name }, index) => {
      const [before, after] = [early[index], late[index]] as [MemoryUsage, MemoryUsage];
      const growthBytes = after.liveBytes - before.liveBytes;
      if (growthBytes > MAX_GROWTH_BYTES) checker.violations.push(`${name} grew by ${growthBytes} bytes`);
      if (after.peakResidentBytes > MAX_RESIDENT_BYTES)
        checker.violations.push(`${name} had a peak resident size of ${after.peakResidentBytes} bytes`);
      return { name, growthBytes, ...after };
    });
  }

  private async submitAddresses(count: number): Promise<void> {
    const addresses = this.unsubmitted.splice(0, count);
    await this.cluster.api.runs.create.mutate({ addresses, profile: "soak" }).catch((cause) => {
      const message = `Submitting ${count} addresses failed while no fault was active: ${toErrorMessage(cause)}`;
      throw new Error(message, { cause });
    });
    const addressClasses = addresses.map((address) => this.fixture.addressClasses.get(address));
    this.expectedReleaseCount += addressClasses.filter((kind) => !belongsToCustomer(kind)).length;
  }

  /** Times out only if there is no progress, so a slow machine does not fail the soak. */
  private async waitForReleases({ released }: InvariantChecker, count: number): Promise<void> {
    while (released.size < count) {
      const { size } = released;
      await this.waitUnlessCrashed(`a release after the first ${size}`, async () => released.size > size);
    }
  }

  private async waitUnlessCrashed(description: string, poll: () => Promise<boolean>): Promise<void> {
    const pollUnlessCrashed = () => {
      const [crash] = this.children.flatMap(({ crashes }) => crashes);
      if (crash) throw new Error(crash);
      return poll();
    };
    await waitFor(description, pollUnlessCrashed, { signal: this.options.signal });
  }

  private measureRecovery(fault: Fault, stopped: Replica | undefined): void {
    const since = performance.now();
    const startCount = stopped?.startCount;
    const onWrite = (server: Replica) => {
      if (server === stopped && server.startCount === startCount) return;
      this.cluster.off("written", onWrite);
      this.recoveriesMs[fault] = [...(this.recoveriesMs[fault] ?? []), performance.now() - since];
    };
    this.cluster.on("written", onWrite);
  }
}
