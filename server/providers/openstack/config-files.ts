/** Finds and reads clouds.yaml and secure.yaml. Error messages never quote their content, which has secrets. */
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { AppError } from "../../../shared/errors.ts";
import { parseYaml } from "../../../shared/yaml.ts";

export type Env = Record<string, string | undefined>;
export type Mapping = Record<string, unknown>;

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const createConfigError = (message: string) => new AppError("invalid_input", message);

export function readText(path: string, description: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw createConfigError(`Cannot read ${description} ${resolve(path)} (${code})`);
  }
}

function findFile(env: Env, baseName: string): string | undefined {
  const directories = [
    process.cwd(),
    env.XDG_CONFIG_HOME && join(env.XDG_CONFIG_HOME, "openstack"),
    env.HOME && join(env.HOME, "Library/Application Support/openstack"),
    env.HOME && join(env.HOME, ".config/openstack"),
    "/etc/xdg/openstack",
    "/etc/openstack",
  ];
  const fileNames = ["yaml", "yml", "json"].map((type) => `${baseName}.${type}`);
  const getPaths = (directory?: string) => (directory ? fileNames.map((name) => join(directory, name)) : []);
  return directories.flatMap(getPaths).find(existsSync);
}

function readMapping(path: string, key: string): Mapping {
  const text = readText(path, "the OpenStack configuration");
  const content = parseYaml(text, path, { asText: true }) ?? { [key]: {} };
  const mapping = isMapping(content) ? content[key] : undefined;
  if (!isMapping(mapping))
    throw createConfigError(`${path} needs a top-level "${key}:" with an entry for each cloud`);
  return mapping;
}

export function mergeMappings(base: Mapping, overrides: Mapping): Mapping {
  const merged = Object.entries(overrides).map(([key, value]) => {
    const baseValue = base[key];
    if (isMapping(baseValue) && isMapping(value)) return [key, mergeMappings(baseValue, value)];
    return [key, value ?? baseValue];
  });
  return { ...base, ...Object.fromEntries(merged) };
}

/** The entries of the first clouds.yaml found, with secure.yaml merged over them. */
export function readClouds(env: Env): { path: string; clouds: Mapping } | null {
  const path = env.OS_CLIENT_CONFIG_FILE || findFile(env, "clouds");
  if (!path) return null;
  const securePath = env.OS_CLIENT_SECURE_FILE || findFile(env, "secure");
  const clouds = readMapping(path, "clouds");
  return { path, clouds: mergeMappings(clouds, securePath ? readMapping(securePath, "clouds") : {}) };
}

/** The defaults that an entry's `profile` names, or null if clouds-public.yaml does not define it. */
export function readProfile(env: Env, name: string): Mapping | null {
  const path = findFile(env, "clouds-public");
  const profile = path && readMapping(path, "public-clouds")[name];
  return isMapping(profile) ? profile : null;
}
