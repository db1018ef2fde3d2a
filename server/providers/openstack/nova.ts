import { z } from "zod";
import { type AcceptedAction, type CallOptions, ProviderError, type Server } from "../provider.ts";
import type { CloudConfig } from "./config.ts";
import type { Identity } from "./keystone.ts";
import { createListReader } from "./paging.ts";
import { getRequestId, ignoreErrorType } from "./responses.ts";
import { type ClientOptions, Session } from "./session.ts";

/** Every method throws `ProviderError`. A wrong state or a lock is `refused`, with status 409. */
export interface Compute {
  ping(options?: CallOptions): Promise<void>;
  getIdentity(): Promise<Identity>;
  /** Throws if Nova does not report the server's lock state. */
  getServer(id: string, options?: CallOptions): Promise<Server | null>;
  /** `name` must match in full; `*` matches any text and `?` one character. `tag` throws if Nova reports no tags. */
  listServers(filter?: { name?: string; tag?: string }, options?: CallOptions): Promise<Server[]>;
  /** A hard reboot, which also starts a stopped, paused, suspended or failed server. */
  reboot(id: string, options?: CallOptions): Promise<AcceptedAction>;
  /** Replaces the root disk. The server keeps its id, ports, metadata, key pair and user data. */
  rebuild(id: string, imageId: string, options?: CallOptions): Promise<AcceptedAction>;
  /**
   * Whether Nova has recorded an error for the action `requestId`. The server's status is not sufficient:
   * a failed action can leave it `ACTIVE`. False if there is no such action.
   */
  hasActionFailed(id: string, requestId: string, options?: CallOptions): Promise<boolean>;
  close(): Promise<void>;
}

/** The oldest microversion with both `locked` (2.9) and tags. Nova up to 2.26 supports only this header. */
const MICROVERSION = { "x-openstack-nova-api-version": "2.26" };

const serverRow = z.object({
  id: z.string(),
  // Nova returns few fields for a server in a cell that is down.
  name: z.string().default(""),
  status: z.string(),
  locked: z.boolean().nullish(),
  "OS-EXT-STS:task_state": z.string().nullable().default(null),
  image: z.union([z.object({ id: z.string() }), z.literal("")]).nullish(),
  tags: z.array(z.string()).nullish(),
});
type ServerRow = z.infer<typeof serverRow>;

const toServer = (row: ServerRow): Server => ({
  id: row.id,
  name: row.name,
  status: row.status,
  locked: row.locked ?? true,
  taskState: row["OS-EXT-STS:task_state"],
  imageId: row.image ? row.image.id : null,
  tags: row.tags ?? [],
});

/** Throws if `field` is absent, as it is when the microversion header does not reach Nova. */
function requireField(operation: string, row: ServerRow, field: "locked" | "tags"): ServerRow {
  if (row[field] != null) return row;
  throw new ProviderError(
    "unavailable",
    `${operation}: Nova did not report "${field}" for server ${row.id}. ipvet requires Compute microversion 2.26: ` +
      "check that the endpoint serves /v2.1 and that no proxy drops the X-OpenStack-Nova-API-Version header",
  );
}

const listServerRows = createListReader("servers", serverRow, "/servers/detail");
const serverResponse = z.object({ server: serverRow });
const actionResponse = z.object({ instanceAction: z.object({ message: z.string().nullish() }) });
const pingResponse = z.object({ servers: z.array(z.unknown()) });

/** Nova's own name filter is a regular expression in its database's dialect, so names are matched here. */
function compileNamePattern(pattern: string): RegExp {
  const escaped = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`^${escaped.replaceAll("?", ".").replace(/\*+/g, ".*")}$`, "u");
}

export function createCompute(config: CloudConfig, clientOptions: ClientOptions): Compute {
  const session = new Session(config, "compute", clientOptions, MICROVERSION);
  const getServerPath = (id: string) => `/servers/${encodeURIComponent(id)}`;

  async function postAction(
    id: string,
    operation: string,
    details: object,
    options?: CallOptions,
  ): Promise<AcceptedAction> {
    const [path, body] = [`${getServerPath(id)}/action`, { [operation]: details }];
    const response = await session.call({ operation, method: "POST", path, body }, options);
    return { requestId: getRequestId(response) };
  }

  return {
    async ping(options) {
      await session.read("test_read", "/servers?limit=1", pingResponse, options);
    },

    async getServer(id, options) {
      const read = session.read("get_server", getServerPath(id), serverResponse, options);
      const response = await read.catch(ignoreErrorType("itemNotFound"));
      return response && toServer(requireField("get_server", response.server, "locked"));
    },

    async listServers({ name = "*", tag } = {}, options) {
      const pattern = compileNamePattern(name);
      const rows = await listServerRows(session, "list_servers", { tags: tag }, options);
      return rows
        .filter((row) => pattern.test(row.name))
        .filter((row) => tag === undefined || requireField("list_servers", row, "tags").tags?.includes(tag))
        .map(toServer);
    },

    reboot: (id, options) => postAction(id, "reboot", { type: "HARD" }, options),
    rebuild: (id, imageId, options) => postAction(id, "rebuild", { imageRef: imageId }, options),

    async hasActionFailed(id, requestId, options) {
      const path = `${getServerPath(id)}/os-instance-actions/${encodeURIComponent(requestId)}`;
      const read = session.read("get_server_action", path, actionResponse, options);
      return Boolean((await read.catch(ignoreErrorType("itemNotFound")))?.instanceAction.message);
    },

    getIdentity: () => session.getIdentity(),
    close: () => session.close(),
  };
}
