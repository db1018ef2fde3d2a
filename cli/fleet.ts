import { Option } from "commander";
import type { Client } from "../client/index.ts";
import type { ValidatorView } from "../shared/contracts/fleet.ts";
import { AppError } from "../shared/errors.ts";
import { connect, fetchAllPages } from "./api.ts";
import { createApiCommand, createGroup, type Flags } from "./command.ts";
import { register } from "./fleet-register.ts";
import { formatTimestamp } from "./format.ts";
import { createTable, print, printOutcome, printToken } from "./output.ts";
import { confirm, createYesOption, type YesFlag } from "./prompt.ts";

type Agent = Pick<ValidatorView, "id" | "drained" | "version" | "last_seen_at"> & {
  state: string;
  working?: boolean;
};
type AgentFlags = Flags & YesFlag & { site?: boolean };

const listFleet = async (api: Client) => ({
  validators: await fetchAllPages((paging) => api.validators.list.query(paging)),
  sites: await fetchAllPages((paging) => api.probers.list.query(paging)),
});

/** Returns the API procedures for the kind of agent that has `id`. */
async function getAgentProcedures(id: string, flags: AgentFlags) {
  const api = connect(flags);
  const { validators, sites } = await listFleet(api);
  const hasId = (agent: { id: string }) => agent.id === id;
  if (!flags.site && validators.some(hasId)) return api.validators;
  if (sites.some(hasId)) return api.probers;
  throw new AppError("not_found", `There is no ${flags.site ? "" : "validator or "}site ${id}.`);
}

const createSiteOption = () => new Option("--site", "select the site if a validator has the same id");

const describeSlot = ({ fixed_ip, attempt, blocked }: ValidatorView["slots"][number]) =>
  `${fixed_ip}${blocked ? ` (${blocked.reason})` : attempt ? ` (${attempt.address})` : ""}`;

const describeState = ({ state, drained, working }: Agent) =>
  [
    state === "unregistered" ? "unregistered (never seen)" : state,
    drained ? "drained" : state === "idle" && !working && "not working: see `ipvet doctor`",
  ]
    .filter(Boolean)
    .join(", ");

const toAgentRow = (agent: Agent) => [
  agent.id,
  describeState(agent),
  agent.version,
  formatTimestamp(agent.last_seen_at),
];

const list = createApiCommand("list", "List validators with their slots, and sites.", ["fleet list"]).action(
  async (flags: Flags) => {
    const { validators, sites } = await listFleet(connect(flags));
    const validatorRows = createTable("VALIDATOR STATE VERSION SEEN SLOTS", validators, (agent) => [
      ...toAgentRow(agent),
      agent.slots.map(describeSlot).join(", "),
    ]);
    print(
      flags,
      { validators, sites },
      validatorRows || "No validator yet. `ipvet fleet register` adds them.",
      createTable("SITE STATE VERSION SEEN", sites, toAgentRow) ||
        "No site yet. `ipvet fleet add-site` adds one.",
    );
  },
);

const add = createApiCommand("add <id>", "Register one validator by its port, and print its token.", [
  "fleet add v1 --port 7c1f0a52-3b5e-4d0c-9a41-0e6f1d2b8c33",
])
  .requiredOption("--port <id>", "its Neutron port")
  .option(
    "--slots <fixed-ip...>",
    "its slots (default: its fixed IPs, except one of several, reserved for the connection to the server)",
  )
  .action(async (id: string, flags: Flags & { port: string; slots?: string[] }) => {
    const input = { id, port_id: flags.port, fixed_ips: flags.slots, all_slots: false };
    const issued = await connect(flags).validators.add.mutate(input);
    const advice = `Start \`ipvet validator\` on ${id} with it. Slots: ${issued.slots.join(", ")}.`;
    printToken(flags, issued, advice);
  });

const addSite = createApiCommand("add-site <id>", "Register a site, and print its prober's token.", [
  "fleet add-site frankfurt",
]).action(async (id: string, flags: Flags) => {
  const issued = await connect(flags).probers.add.mutate({ id });
  printToken(flags, issued, `Start \`ipvet prober\` at ${id} with it.`);
});

const createDrainCommand = (verb: string, drained: boolean, description: string) =>
  createApiCommand(`${verb} <id>`, description, [`fleet ${verb} v7`, `fleet ${verb} frankfurt`])
    .addOption(createSiteOption())
    .action(async (id: string, flags: AgentFlags) => {
      const { drain } = await getAgentProcedures(id, flags);
      const agent = await drain.mutate({ id, drained });
      const effect = "slots" in agent ? "" : " Addresses that pass from the other sites are partial.";
      const outcome = drained
        ? `finishes its current attempts and gets no more work.${effect}`
        : "gets work again.";
      printOutcome(flags, agent, `${id} ${outcome}`);
    });

const token = createApiCommand("token <id>", "Replace a validator's or a site's token.", [
  "fleet token v7",
  "fleet token frankfurt",
])
  .addOption(createSiteOption())
  .addOption(createYesOption())
  .action(async (id: string, flags: AgentFlags) => {
    const { replaceToken } = await getAgentProcedures(id, flags);
    await confirm(flags, `The agent of ${id} stops until it has the new token.`);
    printToken(flags, await replaceToken.mutate({ id }), "The old one no longer works.");
  });

const remove = createApiCommand("remove <id>", "Remove a validator or a site. The VM and the history stay.", [
  "fleet remove v7 --yes",
])
  .addOption(createSiteOption())
  .addOption(createYesOption())
  .action(async (id: string, flags: AgentFlags) => {
    const { remove } = await getAgentProcedures(id, flags);
    await confirm(flags, `This removes ${id} and revokes its token.`);
    printOutcome(flags, await remove.mutate({ id }), `${id} is removed.`);
  });

export const fleet = createGroup(
  "fleet",
  "Register and manage validators and sites.",
  ["fleet", "fleet register --name 'validator-*' --output-dir user-data"],
  [
    list,
    register,
    add,
    addSite,
    createDrainCommand("drain", true, "Give a validator or a site no more work."),
    createDrainCommand("undrain", false, "Give a drained validator or site work again."),
    token,
    remove,
  ],
);
