import { z } from "zod";
import { name, time } from "./common.ts";
import { userRole } from "./states.ts";

export const password = z.string().min(10, "must be at least 10 characters long").max(200);

export const identity = z.object({
  name: z.string(),
  role: userRole,
  /** `session` is a console login. */
  via: z.enum(["session", "token"]),
  /** True for a user who logged in with a one-time link and has no password yet. */
  needs_password: z.boolean(),
});

export const userInput = z.strictObject({ name, role: userRole, password: password.optional() });
export const userView = z.object({
  name: z.string(),
  role: userRole,
  has_password: z.boolean(),
  created_at: time,
});

export const newToken = z.strictObject({
  name,
  role: userRole,
  expires_in_days: z.int().min(1).max(3650).optional(),
});
export const tokenView = z.object({
  id: z.string(),
  name: z.string(),
  role: z.string(),
  created_at: time,
  expires_at: time.nullable(),
});
