import { z } from "zod";
import { localizedMessage, time } from "./common.ts";

/** `red` blocks work or invalidates results; `yellow` reduces safety or performance. */
export const doctorLevel = z.enum(["green", "yellow", "red"]);
export type DoctorLevel = z.infer<typeof doctorLevel>;

/** In report order. */
const doctorArea = z.enum(["cloud", "validator", "echo", "site", "profile", "control", "queue", "healing"]);
export type DoctorArea = z.infer<typeof doctorArea>;

const doctorLine = z.object({
  level: doctorLevel,
  area: doctorArea,
  /** A stable identifier, such as `port_missing`. */
  code: z.string(),
  /** The validator, echo, site, check or address that the line is about. */
  subject: z.string().nullable(),
  /** The values substituted into `finding` and `remedy`. */
  parameters: z.record(z.string(), z.union([z.string(), z.number()])),
  finding: localizedMessage,
  /** Null on a green line. */
  remedy: localizedMessage.nullable(),
});
export type DoctorLine = z.infer<typeof doctorLine>;

export const doctorReport = z.object({
  checked_at: time,
  /** The most severe level in `lines`. */
  level: doctorLevel,
  lines: z.array(doctorLine),
});
export type DoctorReport = z.infer<typeof doctorReport>;
