import { Option } from "commander";
import type { HealingStatus, PolicyView } from "../shared/contracts/healing.ts";
import { connect, fetchAllPages } from "./api.ts";
import { createApiCommand, createGroup, createIdParser, createLimitOption, type Flags } from "./command.ts";
import { parseDocument } from "./files.ts";
import { formatTimestamp } from "./format.ts";
import { type Block, createTable, print, printMessage, printOutcome } from "./output.ts";
import { confirm, createYesOption, type YesFlag } from "./prompt.ts";

const parseVersion = createIdParser("A version");

const formatWarnings = ({ warnings }: PolicyView): Block =>
  warnings.map(({ en }) => `warning: ${en}`).join("\n");

const describePolicy = (view: PolicyView): Block[] => [
  view.words.map(({ title, text }) => [title.en, text.en]),
  view.changes_from !== null &&
    createTable("CHANGE FROM TO", view.changes, ({ field, from, to }) => [field, from, to]),
  formatWarnings(view),
];

function toRows({ mode, policy, switches, budget, silent_validators, recovery }: HealingStatus): Block {
  const switchedOff = [
    switches.button && `by ${switches.button.by}`,
    switches.variable && "by IPVET_HEALING",
    switches.file && "by the file healing.off",
  ].filter(Boolean);
  return [
    ["Mode", `${mode}${switchedOff.length ? `, switched off ${switchedOff.join(" and ")}` : ""}`],
    ["Policy", policy ? `version ${policy.version}, approved by ${policy.approved_by}` : "none is approved"],
    ["Budget", budget && `${budget.left} of ${budget.max_actions} actions left`],
    ["Silent", silent_validators.join(", ") || null],
    ["Under way", recovery && `${recovery.action} of ${recovery.validator_id}: ${recovery.outcome}`],
  ];
}

const status = createApiCommand("status", "Show the active policy, its preconditions and the open records.", [
  "healing status",
]).action(async (flags: Flags) => {
  const { healing } = connect(flags);
  const [state, escalations, defects, faults] = await Promise.all([
    healing.status.query(),
    fetchAllPages((paging) => healing.escalations.list.query({ open: true, ...paging })),
    fetchAllPages((paging) => healing.defects.list.query({ open: true, ...paging })),
    fetchAllPages((paging) => healing.faults.list.query({ open: true, ...paging })),
  ]);
  print(
    flags,
    { ...state, escalations, defects, faults },
    toRows(state),
    createTable("PRECONDITION HOLDS DETAIL", state.preconditions, (row) => [
      row.id,
      row.ok ? "yes" : "no",
      row.detail,
    ]),
    state.policy && formatWarnings(state.policy),
    createTable("ESCALATION RAISED VALIDATOR WHY", escalations, (row) => [
      row.id,
      formatTimestamp(row.raised_at),
      row.validator_id,
      row.explanation,
    ]),
    createTable("DEFECT OPENED VALIDATOR ACTIONS", defects, (row) => [
      row.id,
      formatTimestamp(row.opened_at),
      row.validator_id,
      row.decision_ids.length,
    ]),
    createTable("FAULT RAISED KIND DETAIL", faults, (row) => [
      row.id,
      formatTimestamp(row.raised_at),
      row.kind,
      row.detail,
    ]),
  );
});

const propose = createApiCommand(
  "propose <file>",
  "Add a version of the policy. It has no effect until it is approved.",
  ["healing propose policy.yaml"],
).action(async (file: string, flags: Flags) => {
  const { parsePolicy } = await import("../shared/healing-policy.ts");
  const policy = await parseDocument(file, parsePolicy);
  const added = await connect(flags).healing.policies.add.mutate(policy);
  print(flags, added, ...describePolicy(added));
  printMessage(`This is version ${added.version}. To activate it: ipvet healing approve ${added.version}`);
});

const approve = createApiCommand("approve <version>", "Activate a version of the policy.", [
  "healing approve 2",
])
  .addOption(createYesOption())
  .action(async (text: string, flags: Flags & YesFlag) => {
    const { policies } = connect(flags).healing;
    const view = await policies.get.query({ version: parseVersion(text) });
    const { version, policy } = view;
    if (!flags.json) print(flags, view, ...describePolicy(view));
    if (policy.mode === "enforce")
      await confirm(flags, `This lets ipvet ${policy.action} validators automatically.`);
    printOutcome(flags, await policies.approve.mutate({ version }), `Version ${version} is in force.`);
  });

const worksheet = createApiCommand(
  "worksheet <version>",
  "Print a version of the policy as a Markdown page.",
  ["healing worksheet 2 > policy.md"],
)
  .addOption(new Option("--language <code>").choices(["en", "ru"]).default("en"))
  .action(async (text: string, flags: Flags & { language: "en" | "ru" }) => {
    const { policies } = connect(flags).healing;
    const page = await policies.worksheet.query({ version: parseVersion(text), language: flags.language });
    print(flags, page, page.markdown.trimEnd());
  });

const decisions = createApiCommand("decisions", "List the controller's decisions, newest first.", [
  "healing decisions --limit 5",
])
  .addOption(createLimitOption(20))
  .action(async (flags: Flags & { limit: number }) => {
    const { healing } = connect(flags);
    const items = await fetchAllPages((paging) => healing.decisions.list.query(paging), flags.limit);
    const rows = createTable("AT MODE DECISION VALIDATOR OUTCOME WHY", items, (row) => [
      formatTimestamp(row.at),
      row.mode,
      row.kind,
      row.validator_id,
      row.outcome,
      row.explanation,
    ]);
    print(flags, items, rows || "No decision yet.");
  });

const off = createApiCommand("off", "Stop self-healing on every server.", ["healing off"]).action(
  async (flags: Flags) =>
    printOutcome(flags, await connect(flags).healing.switchOff.mutate(), "Self-healing is switched off."),
);

const on = createApiCommand("on", "Undo `healing off`.", ["healing on"]).action(async (flags: Flags) => {
  const { healing } = connect(flags);
  const response = await healing.switchOn.mutate();
  printOutcome(flags, response, `Switched on. The mode is ${(await healing.status.query()).mode}.`);
});

const reportFault = createApiCommand(
  "report-fault <detail>",
  "Report an integrity fault. Self-healing does nothing until it is cleared.",
  ["healing report-fault 'Unknown logins on v7' --intrusion"],
)
  .option("--intrusion", "it is a suspected intrusion")
  .action(async (detail: string, flags: Flags & { intrusion?: boolean }) => {
    const kind = flags.intrusion ? "suspected_intrusion" : "reported";
    const fault = await connect(flags).healing.faults.raise.mutate({ kind, detail });
    const { id } = fault;
    printOutcome(flags, fault, `This is fault ${id}. To clear it: ipvet healing clear-fault ${id}`);
  });

type Healing = ReturnType<typeof connect>["healing"];
type Close = (healing: Healing) => { mutate(input: { id: number; note?: string }): Promise<unknown> };

const defineClose = (verb: string, description: string, getProcedure: Close) =>
  createApiCommand(`${verb} <id>`, `${description} \`ipvet healing\` lists the open ones.`, [
    `healing ${verb} 3 --note 'The hypervisor is replaced'`,
  ])
    .option("--note <text>", "a note to store with the record")
    .action(async (text: string, flags: Flags & { note?: string }) => {
      const procedure = getProcedure(connect(flags).healing);
      const id = createIdParser("An escalation, a defect or a fault")(text);
      printOutcome(flags, await procedure.mutate({ id, note: flags.note }), "Recorded.");
    });

export const healing = createGroup(
  "healing",
  "Monitor and control self-healing.",
  ["healing", "healing propose policy.yaml", "healing off"],
  [
    status,
    propose,
    approve,
    worksheet,
    decisions,
    off,
    on,
    defineClose("acknowledge", "Acknowledge an escalation.", ({ escalations }) => escalations.acknowledge),
    defineClose("close-defect", "Close a validator's defect record.", ({ defects }) => defects.close),
    reportFault,
    defineClose("clear-fault", "Clear an integrity fault.", ({ faults }) => faults.clear),
  ],
);
