/** A whole installation on a virtual clock: the real server and database, the simulated cloud and the real agents. */
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { runProber } from "../../agent/prober.ts";
import { runValidator } from "../../agent/validator.ts";
import { addProber } from "../../server/fleet/sites.ts";
import { addValidator } from "../../server/fleet/validators.ts";
import type { Random } from "../../shared/clock.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import type { Network } from "../../shared/network.ts";
import { REAL_DELAYS } from "../cloud/delays.ts";
import type { SimulatedPort } from "../cloud/network.ts";
import { SimulatedCloud } from "../cloud/simulated-cloud.ts";
import { InProcessAgent } from "../in-process-agent.ts";
import { createSeededRandom } from "../random.ts";
import { VirtualClock } from "../virtual-clock.ts";
import { handlePost } from "./api-handler.ts";
import { ECHO_ADDRESS, Internet } from "./internet.ts";
import { Link } from "./link.ts";
import { type ProcessOptions, type Request, ServerProcess } from "./server-process.ts";

export const ACTOR = "simulation";
/** Every delay is rounded up to this resolution, so that timers fire together and their commits are grouped. */
const CLOCK_RESOLUTION_MS = 1000;
/** A tmpfs avoids an fsync for each commit. */
const TEMP_DIRECTORY = existsSync("/dev/shm") ? "/dev/shm" : tmpdir();

const SILENT_LOG = pino({ level: "silent" });

export type HarnessOptions = Pick<ProcessOptions, "initialSettings" | "extraTasks" | "healing" | "notify">;
export type SimulatedAgent = InProcessAgent & { id: string };
export type SimulatedValidator = SimulatedAgent & { port: SimulatedPort };

/** An agent's request and the server's response, with their bodies as JSON text. */
export interface Exchange {
  agentId: string;
  path: string;
  requestBody: string;
  status: number;
  body: string;
}

export class Harness {
  readonly clock: VirtualClock;
  readonly dataDir = mkdtempSync(join(TEMP_DIRECTORY, "ipvet-simulation-"));
  readonly random: Random;
  readonly cloud: SimulatedCloud;
  readonly internet: Internet;
  readonly server: ServerProcess;
  readonly link: Link;
  readonly validators: SimulatedValidator[] = [];
  readonly sites: SimulatedAgent[] = [];
  /** The errors that the server has logged or that have stopped an agent. */
  readonly errors: string[] = [];
  /** Called when the server responds, even if the response is then lost. */
  onResponse: (exchange: Exchange) => void = () => {};

  constructor(
    seed: number,
    { initialSettings, ...serverOptions }: HarnessOptions = {},
    resolutionMs = CLOCK_RESOLUTION_MS,
  ) {
    this.clock = new VirtualClock(resolutionMs);
    const { clock, dataDir, errors } = this;
    const random = createSeededRandom(seed);
    this.random = random;
    this.cloud = new SimulatedCloud({ clock, random, delays: REAL_DELAYS });
    this.internet = new Internet(this.cloud, clock);
    this.server = new ServerProcess({
      dataDir,
      clock,
      random,
      cloud: this.cloud,
      log: pino({ level: "error", base: null, timestamp: false }, { write: (line) => errors.push(line) }),
      queryEcho: async () => {
        if (this.internet.echoDown) throw new Error("connection refused");
      },
      runServerCheck: () => Promise.reject(new Error("The simulation has no server-side checks.")),
      initialSettings: { echo_urls: [`http://${ECHO_ADDRESS}:8081/`], ...initialSettings },
      ...serverOptions,
    });
    clock.waitUntilIdle = this.server.waitUntilIdle;
    this.link = new Link(clock, random);
  }

  /** Runs an operator's request, and advances the clock until it completes. */
  async runRequest<Value>(request: Request<Value>): Promise<Value> {
    let isSettled = false;
    const response = this.server.handleRequest(request);
    const markSettled = () => {
      isSettled = true;
    };
    response.then(markSettled, markSettled);
    await this.clock.advance(0);
    while (!isSettled) await this.clock.advance(CLOCK_RESOLUTION_MS);
    return response;
  }

  /** Registers a validator with a port of its own. Its agent is not yet started. */
  async addValidator(id: string, slots = 1): Promise<void> {
    const fixedIps = Array.from({ length: slots }, (_, index) => `192.0.2.${11 + index}`);
    const port = this.cloud.addPort({ name: id, fixedIps });
    const registration = { id, port_id: port.id };
    const { token } = await this.runRequest((context) => addValidator(context, ACTOR, registration));
    const network = this.internet.createValidatorNetwork(port);
    const isReachable = () => this.internet.canReachServer(port);
    const agent = this.createAgent(runValidator, id, token, network, isReachable);
    this.validators.push(Object.assign(agent, { port }));
  }

  async addSite(id: string): Promise<void> {
    const { token } = await this.runRequest(({ writer }) => writer.run((tx) => addProber(tx, ACTOR, id)));
    this.sites.push(this.createAgent(runProber, id, token, this.internet.createSiteNetwork(id), () => true));
  }

  private createAgent(
    run: typeof runValidator,
    id: string,
    token: string,
    network: Network,
    isReachable: () => boolean,
  ): SimulatedAgent {
    const { clock, random } = this;
    const handleRequest = async (path: string, requestBody: string) => {
      const response = await this.server.handleRequest((context) =>
        handlePost(context, token, path, requestBody),
      );
      this.onResponse({ agentId: id, path, requestBody, ...response });
      return response;
    };
    const transport = this.link.createTransport(handleRequest, isReachable);
    const agent = new InProcessAgent(
      (signal) =>
        run({ server: "simulation", token, clock, random, transport, network, log: SILENT_LOG, signal }),
      (error) => this.errors.push(`The agent ${id} stopped: ${toErrorMessage(error)}`),
    );
    return Object.assign(agent, { id });
  }

  async close(): Promise<void> {
    try {
      await this.server.kill();
    } finally {
      rmSync(this.dataDir, { recursive: true, force: true });
    }
  }
}
