import { auth, tokens, users } from "./routers/access.ts";
import { analytics, events, ips, registry } from "./routers/addresses.ts";
import { agent } from "./routers/agent.ts";
import { profiles, settings } from "./routers/configuration.ts";
import { doctor } from "./routers/doctor.ts";
import { probers, validators } from "./routers/fleet.ts";
import { healing } from "./routers/healing.ts";
import { lists, runs } from "./routers/runs.ts";
import { status } from "./routers/status.ts";
import { router } from "./trpc.ts";

export const appRouter = router({
  status,
  runs,
  lists,
  ips,
  registry,
  analytics,
  events,
  validators,
  probers,
  profiles,
  settings,
  healing,
  doctor,
  auth,
  users,
  tokens,
  agent,
});
