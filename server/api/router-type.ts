/** The only server type that the console and the typed client import. */
import type { appRouter } from "./router.ts";

export type AppRouter = typeof appRouter;
