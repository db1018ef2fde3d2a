import * as protocol from "../../../shared/contracts/agent.ts";
import { handleHeartbeat } from "../../scheduler/agents/heartbeat.ts";
import { claimProbe, reportProbe } from "../../scheduler/agents/prober-calls.ts";
import { claimAttempt } from "../../scheduler/agents/validator-claims.ts";
import * as reports from "../../scheduler/agents/validator-reports.ts";
import { allowRole, router } from "../trpc.ts";

export const agent = router({
  heartbeat: allowRole("agent", "POST /agent/v1/heartbeat", "Send a heartbeat")
    .input(protocol.heartbeatInput)
    .output(protocol.heartbeatOutput)
    .mutation(({ ctx, input }) => handleHeartbeat(ctx, ctx.principal, input)),

  claim: allowRole("validator", "POST /agent/v1/claim", "Wait until an address is attached to a slot")
    .input(protocol.claimInput)
    .output(protocol.claimOutput)
    .mutation(({ ctx, input, signal }) => claimAttempt(ctx, ctx.principal.name, input, signal)),

  selfCheck: allowRole("validator", "POST /agent/v1/self-check", "Report the address that the echo saw")
    .input(protocol.selfCheckInput)
    .output(protocol.selfCheckOutput)
    .mutation(({ ctx, input }) => reports.reportSelfCheck(ctx, ctx.principal.name, input)),

  inboundWait: allowRole("validator", "POST /agent/v1/inbound-wait", "Wait until every site has reported")
    .input(protocol.inboundWaitInput)
    .output(protocol.inboundWaitOutput)
    .mutation(({ ctx, input, signal }) => reports.waitForSiteResults(ctx, ctx.principal.name, input, signal)),

  result: allowRole("validator", "POST /agent/v1/result", "Report the checks and the last self-check")
    .input(protocol.resultInput)
    .output(protocol.acceptedOutput)
    .mutation(({ ctx, input }) => reports.reportResult(ctx, ctx.principal.name, input)),

  probeClaim: allowRole("prober", "POST /agent/v1/probe-claim", "Wait for an address to check from outside")
    .input(protocol.probeClaimInput)
    .output(protocol.probeClaimOutput)
    .mutation(({ ctx, input, signal }) => claimProbe(ctx, ctx.principal.name, input, signal)),

  probeResult: allowRole("prober", "POST /agent/v1/probe-result", "Report a site's checks")
    .input(protocol.probeResultInput)
    .output(protocol.acceptedOutput)
    .mutation(({ ctx, input }) => reportProbe(ctx, ctx.principal.name, input)),
});
