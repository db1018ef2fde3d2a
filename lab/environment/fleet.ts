/** Real validators and probers in this process. Their server may be in any process. */
import type { Logger } from "pino";
import type { AgentOptions } from "../../agent/options.ts";
import { runProber } from "../../agent/prober.ts";
import { runValidator } from "../../agent/validator.ts";
import type { Client } from "../../client/index.ts";
import { toAddress, toNumber } from "../../shared/address.ts";
import { toErrorMessage } from "../../shared/errors.ts";
import type { SimulatedPort } from "../cloud/network.ts";
import { InProcessAgent } from "../in-process-agent.ts";
import type { Infrastructure } from "./infrastructure.ts";
import { waitFor } from "./wait.ts";

const FIRST_FIXED_IP = toNumber("10.0.0.11");

export type InProcessValidator = InProcessAgent & { port: SimulatedPort };

export class Fleet {
  readonly validators = new Map<string, InProcessValidator>();
  readonly sites = new Map<string, InProcessAgent>();
  private slotCount = 0;
  private closed = false;

  /** `server.api` must have the admin role. */
  constructor(
    private readonly infrastructure: Infrastructure,
    private readonly server: { url: string; api: Client },
    private readonly log: Logger,
  ) {
    const findValidator = (serverId: string) =>
      [...this.validators.values()].find(({ port }) => port.serverId === serverId);
    infrastructure.cloud.on("action", ({ serverId }) => void findValidator(serverId)?.stop());
    infrastructure.cloud.on("actionDone", ({ serverId }) => findValidator(serverId)?.start());
  }

  /** Creates the validator's VM and port, registers it and starts its agent. */
  async addValidator(id: string, { slots = 1 } = {}): Promise<InProcessValidator> {
    const { cloud, dataPlane } = this.infrastructure;
    const fixedIps = Array.from({ length: slots }, () => toAddress(FIRST_FIXED_IP + this.slotCount++));
    const port = cloud.addPort({ name: id, fixedIps });
    const { token } = await this.server.api.validators.add.mutate({ id, port_id: port.id });
    const network = dataPlane.createValidatorNetwork(port);
    const validator = Object.assign(this.startAgent(id, runValidator, { token, network }), { port });
    this.validators.set(id, validator);
    return validator;
  }

  async addSite(id: string): Promise<InProcessAgent> {
    const { token } = await this.server.api.probers.add.mutate({ id });
    const network = this.infrastructure.dataPlane.createSiteNetwork(id);
    const site = this.startAgent(id, runProber, { token, network });
    this.sites.set(id, site);
    return site;
  }

  /** Resolves when the server has received a request from every agent. */
  async waitUntilConnected(): Promise<void> {
    await waitFor("the agents to connect", async () => {
      const { validators, sites } = await this.server.api.status.get.query();
      return validators.working >= this.validators.size && sites.online >= this.sites.size;
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.validators.values(), ...this.sites.values()].map((agent) => agent.stop()));
  }

  private startAgent(
    id: string,
    run: (options: AgentOptions) => Promise<void>,
    options: Pick<AgentOptions, "token" | "network">,
  ): InProcessAgent {
    const log = this.log.child({ agent: id });
    const agent = new InProcessAgent(
      async (signal) => (this.closed ? undefined : run({ ...options, server: this.server.url, log, signal })),
      // Removing the agent in the console revokes its token, which stops it.
      (error) => log.warn({ cause: toErrorMessage(error) }, "the agent stopped"),
    );
    agent.start();
    return agent;
  }
}
