import { type Level, type Logger, pino } from "pino";

/** Writes one JSON object per line to standard error. */
export const createLog = (level: Level | "silent" = "info"): Logger =>
  pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
    },
    process.stderr,
  );
