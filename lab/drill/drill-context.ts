/** One drill's installation, with the policy approved and the queue never empty, and the record of what happened in it. */

import { createHealingHost, type HealingHost } from "../../server/healing/host.ts";
import { addPolicy, approvePolicy } from "../../server/healing/policies.ts";
import type { WebhookMessage } from "../../server/notify/messages.ts";
import { submitRun } from "../../server/runs/submit.ts";
import type { NewEvent } from "../../server/state/rows.ts";
import type { Command } from "../../server/state/writer.ts";
import { toAddress, toNumber } from "../../shared/address.ts";
import type { HealingReason, Policy } from "../../shared/contracts/healing.ts";
import { newRun } from "../../shared/contracts/runs.ts";
import { DEFAULT_SETTINGS } from "../../shared/contracts/settings.ts";
import { ACTOR, Harness, type HarnessOptions, type SimulatedValidator } from "../simulation/harness.ts";
import { describeEvent, type TimelineEntry } from "./timeline.ts";

const VALIDATORS = ["v1", "v2", "v3", "v4"] as const;
export type ValidatorId = (typeof VALIDATORS)[number];

const CONTROL_ADDRESS = "203.0.113.1";
/** RFC 2544's range, as the documentation ranges are too small for a long drill. */
const FIRST_ADDRESS = toNumber("198.18.0.0");
const RUN_SIZE = 64;
const WARM_UP_SECONDS = 10;

export interface Expectation {
  what: string;
  met: boolean;
}

export class DrillContext {
  readonly harness: Harness;
  readonly timeline: TimelineEntry[] = [];
  readonly expectations: Expectation[] = [];
  /** The server actions that Nova has received. */
  readonly actions: { validator: string | undefined; action: string; at: number; attached: number }[] = [];
  readonly events: NewEvent[] = [];
  readonly messages: WebhookMessage[] = [];
  private readonly host: HealingHost;
  private startedAt = 0;
  private submittedCount = 0;
  private finishedCount = 0;

  constructor(readonly policy: Policy) {
    // The heartbeat timeout is lowered to `silence_seconds`, as it would be in an installation with such a policy.
    const { silence_seconds } = policy;
    const maxTimeoutSeconds = DEFAULT_SETTINGS.heartbeat_timeout_seconds;
    const heartbeat_timeout_seconds = Math.min(Math.max(silence_seconds, 2), maxTimeoutSeconds);
    const resolutionMs = silence_seconds < 8 ? 250 : 1000;
    const options: HarnessOptions = {
      initialSettings: { control_addresses: [CONTROL_ADDRESS], heartbeat_timeout_seconds },
      healing: {
        getSwitches: () => this.host.getSwitches(),
        getWarnings: (policy) => this.host.getWarnings(policy),
      },
      notify: (message) => this.recordMessage(message),
      extraTasks: [
        async ({ writer, signal }) => writer.onCommit(({ events }) => this.recordEvents(events), signal),
      ],
    };
    this.harness = new Harness(1, options, resolutionMs);
    const { cloud, clock, dataDir } = this.harness;
    this.host = createHealingHost({ dataDir }, null);

    const findValidator = (serverId: string) =>
      this.harness.validators.find(({ port }) => port.serverId === serverId);
    cloud.on("action", ({ serverId, action }) => {
      const validator = findValidator(serverId);
      const attached = cloud.listAttachments().filter(({ portId }) => portId === validator?.port.id).length;
      this.actions.push({ validator: validator?.id, action, at: clock.now(), attached });
      this.addTimelineEntry("cloud", `Nova begins a ${action.replace("_", " ")} of ${validator?.id}.`);
      validator?.stop();
    });
    cloud.on("actionDone", ({ serverId }) => findValidator(serverId)?.start());
  }

  async setUp(): Promise<void> {
    const { harness, policy } = this;
    await harness.server.start();
    harness.cloud.addFloatingIps([CONTROL_ADDRESS]);
    if (policy.image_id) harness.cloud.nova.images.add(policy.image_id);
    for (const id of VALIDATORS) await harness.addValidator(id);
    for (const validator of harness.validators) validator.start();
    await this.runCommand(async (tx) => approvePolicy(tx, ACTOR, await addPolicy(tx, ACTOR, policy)));
    await this.advanceClock(WARM_UP_SECONDS);
    this.startedAt = harness.clock.now();
    this.timeline.length = 0;
  }

  getValidator(id: ValidatorId): SimulatedValidator {
    const validator = this.harness.validators[VALIDATORS.indexOf(id)];
    if (!validator) throw new Error(`Validator ${id} does not exist: call setUp first.`);
    return validator;
  }

  /** Runs an operator's command. */
  runCommand<Value>(command: Command<Value>): Promise<Value> {
    return this.harness.runRequest(({ writer }) => writer.run(command));
  }

  /** Submits a run of new addresses, and returns them. */
  async submitAddresses(): Promise<string[]> {
    const first = FIRST_ADDRESS + this.submittedCount;
    const addresses = Array.from({ length: RUN_SIZE }, (_, index) => toAddress(first + index));
    this.submittedCount += RUN_SIZE;
    this.harness.cloud.addFloatingIps(addresses);
    const run = newRun.parse({ addresses, profile: "self-check" });
    await this.harness.runRequest((context) => submitRun(context, ACTOR, run));
    return addresses;
  }

  /** Advances the clock by `seconds`, or until `isDone` returns a truthy value. */
  async advanceClock(seconds: number, isDone: () => unknown = () => false): Promise<void> {
    const { clock } = this.harness;
    const end = clock.now() + seconds * 1000;
    while (clock.now() < end && !isDone()) {
      if (this.submittedCount - this.finishedCount < RUN_SIZE / 2) await this.submitAddresses();
      await clock.advance(1000);
    }
  }

  runStep(description: string, step: () => unknown): void {
    this.addTimelineEntry("drill", description);
    step();
  }

  stopAgent(id: ValidatorId): void {
    this.runStep(`The agent of ${id} stops.`, () => this.getValidator(id).stop());
  }

  expect(what: string, met: unknown): void {
    this.expectations.push({ what, met: Boolean(met) });
  }

  /** The events of `type` whose payloads contain `values`. */
  findEvents(type: string, values: Record<string, unknown> = {}): NewEvent[] {
    const matchesValues = ({ payload }: NewEvent) =>
      Object.entries(values).every(([name, value]) => payload[name] === value);
    return this.events.filter((event) => event.type === type && matchesValues(event));
  }

  /** The outcome of each finished recovery. */
  get outcomes(): unknown[] {
    const outcomes = this.findEvents("recovery_step").map(({ payload }) => payload.outcome);
    return outcomes.filter((outcome) => outcome === "verified" || outcome === "failed");
  }

  /** The number of webhook messages about an escalation with this `reason`. */
  countEscalations(reason: HealingReason): number {
    const escalations = this.messages.filter(({ type }) => type === "escalation_raised");
    return escalations.filter(({ payload }) => payload.reason === reason).length;
  }

  addTimelineEntry(source: TimelineEntry["source"], text: string): void {
    const seconds = Math.round((this.harness.clock.now() - this.startedAt) / 1000);
    this.timeline.push({ seconds, source, text });
  }

  private recordEvents(events: readonly NewEvent[]): void {
    for (const event of events) {
      this.events.push(event);
      if (event.type === "address_done" || event.type === "address_failed") this.finishedCount++;
      const text = describeEvent(event);
      if (text) this.addTimelineEntry("server", text);
    }
  }

  private recordMessage(message: WebhookMessage): void {
    this.messages.push(message);
    if (message.type === "run_finished") return;
    // Deferred until the commit's other listeners have run, so that a decision precedes its webhook message.
    queueMicrotask(() =>
      this.addTimelineEntry("webhook", `${message.type}: ${message.payload.reason ?? message.payload.kind}`),
    );
  }
}
