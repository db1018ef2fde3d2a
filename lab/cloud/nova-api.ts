import { z } from "zod";
import type { ApiRequest, ApiResponse } from "./api.ts";
import { createHtmlResponse, createResourceId, paginateRows, parseRequestJson } from "./api.ts";
import type { DelayScheduler } from "./delays.ts";

export interface SimulatedServer {
  readonly id: string;
  name: string;
  /** Its status when no task is running. */
  status:
    | "ACTIVE"
    | "VERIFY_RESIZE"
    | "SHUTOFF"
    | "PAUSED"
    | "SUSPENDED"
    | "ERROR"
    | "RESCUE"
    | "BUILD"
    | "SHELVED";
  taskState: string | null;
  locked: boolean;
  /** Null for a server that boots from a volume. */
  imageId: string | null;
  tags: string[];
}

export interface ServerAction {
  serverId: string;
  action: "hard_reboot" | "rebuild";
}

export interface NovaOptions {
  pageCap: number;
  onAction(action: ServerAction): void;
  onActionDone(action: ServerAction): void;
}

export const IMAGE_ID = createResourceId("image", 0);

/** `hypervisor` leaves the server in `ERROR`. `image_access` fails a rebuild before it changes the server. */
export type ActionFault = "hypervisor" | "image_access";

type Status = SimulatedServer["status"];

const REBOOT_TASKS = ["rebooting", "reboot_pending", "reboot_started", "rebooting_hard"];
/** For each action: the statuses and task states that allow it, and its task state while the hypervisor works. */
const ACTIONS = {
  hard_reboot: {
    from: ["ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED", "ERROR"],
    during: [null, ...REBOOT_TASKS, "resuming", "pausing", "unpausing", "suspending"],
    task: "reboot_started_hard",
  },
  rebuild: { from: ["ACTIVE", "SHUTOFF", "ERROR"], during: [null], task: "rebuild_spawning" },
};

/** The status that the API shows, by task state and underlying status. */
const STATUS_DURING_TASK: Record<string, Partial<Record<Status, string>>> = {
  reboot_started_hard: { ACTIVE: "HARD_REBOOT" },
  rebuild_spawning: { ACTIVE: "REBUILD", SHUTOFF: "REBUILD", ERROR: "REBUILD" },
  resize_migrating: { ACTIVE: "RESIZE", SHUTOFF: "RESIZE" },
  migrating: { ACTIVE: "MIGRATING", PAUSED: "MIGRATING" },
};

const actionSchema = z.union([
  z.strictObject({ reboot: z.strictObject({ type: z.literal("HARD") }) }),
  z.strictObject({ rebuild: z.strictObject({ imageRef: z.guid() }) }),
]);

const toError = (code: number, name: string, message: string): ApiResponse => ({
  status: code,
  body: { [name]: { code, message } },
});
const createServerNotFound = (id: string) =>
  toError(404, "itemNotFound", `Instance ${id} could not be found.`);

/** Returns the minor part of the requested microversion. */
const getMicroversion = ({ headers }: ApiRequest): number =>
  Number(headers["x-openstack-nova-api-version"]?.split(".")[1] ?? 1);

const toServerView = (server: SimulatedServer, microversion: number) => ({
  id: server.id,
  name: server.name,
  status: STATUS_DURING_TASK[server.taskState ?? ""]?.[server.status] ?? server.status,
  "OS-EXT-STS:task_state": server.taskState,
  image: server.imageId ? { id: server.imageId } : "",
  locked: microversion >= 9 ? server.locked : undefined,
  tags: microversion >= 26 ? server.tags : undefined,
});

export class NovaApi {
  readonly servers = new Map<string, SimulatedServer>();
  /** The images that a rebuild may name. */
  readonly images = new Set([IMAGE_ID]);
  /** By server id. Nova accepts the server's actions, and they then fail. */
  readonly actionFaults = new Map<string, ActionFault>();
  /** The accepted actions, by request id. */
  private readonly actionRecords = new Map<string, { serverId: string; message: "Error" | null }>();
  private serverCount = 0;

  constructor(
    private readonly time: DelayScheduler,
    private readonly options: NovaOptions,
  ) {}

  add(spec: Partial<SimulatedServer>): SimulatedServer {
    const id = spec.id ?? createResourceId("server", this.serverCount++);
    const server: SimulatedServer = {
      name: id,
      status: "ACTIVE",
      taskState: null,
      locked: false,
      imageId: IMAGE_ID,
      tags: [],
      ...spec,
      id,
    };
    this.servers.set(id, server);
    return server;
  }

  read(request: ApiRequest): ApiResponse {
    const [collection, id, subresource, requestId = ""] = request.parts;
    if (collection !== "servers") return createHtmlResponse(404, "Not Found");
    if (subresource === "os-instance-actions") {
      const record = this.actionRecords.get(requestId);
      return record && record.serverId === id
        ? { status: 200, body: { instanceAction: { request_id: requestId, message: record.message } } }
        : toError(404, "itemNotFound", `Action ${requestId} not found`);
    }
    const microversion = getMicroversion(request);
    if (id !== undefined && id !== "detail") {
      const server = this.servers.get(id);
      if (!server) return createServerNotFound(id);
      return { status: 200, body: { server: toServerView(server, microversion) } };
    }
    const tags = (microversion >= 26 && request.url.searchParams.get("tags")?.split(",")) || [];
    const rows = [...this.servers.values()]
      .filter((server) => tags.every((tag) => server.tags.includes(tag)))
      .map((server) => (id ? toServerView(server, microversion) : { id: server.id, name: server.name }));
    return paginateRows(request, "servers", rows, this.options.pageCap);
  }

  write(request: ApiRequest): ApiResponse {
    const [collection, id = "", verb] = request.parts;
    if (request.method !== "POST" || collection !== "servers" || verb !== "action")
      return createHtmlResponse(404, "Not Found");
    const body = actionSchema.safeParse(parseRequestJson(request)).data;
    if (!body) return toError(400, "badRequest", "Invalid input for the action.");
    const server = this.servers.get(id);
    if (!server) return createServerNotFound(id);
    if (server.locked) return toError(409, "conflictingRequest", `Instance ${id} is locked`);
    if ("reboot" in body) return this.startAction(server, "hard_reboot");

    const { imageRef } = body.rebuild;
    if (!this.images.has(imageRef)) return toError(400, "badRequest", "Cannot find image for rebuild");
    if (!server.imageId && imageRef !== IMAGE_ID) {
      const message = "Unable to rebuild with a different image for a volume-backed server.";
      return toError(400, "badRequest", message);
    }
    return this.startAction(server, "rebuild", imageRef);
  }

  private startAction(server: SimulatedServer, action: keyof typeof ACTIONS, imageId?: string): ApiResponse {
    const { from, during, task } = ACTIONS[action];
    if (!from.includes(server.status) || !during.some((allowed) => allowed === server.taskState)) {
      const message = `Cannot '${action}' instance ${server.id} while it is ${server.taskState ?? server.status}`;
      return toError(409, "conflictingRequest", message);
    }
    const started = { serverId: server.id, action };
    const requestId = `req-${createResourceId("action", this.actionRecords.size)}`;
    this.actionRecords.set(requestId, { serverId: server.id, message: null });
    server.taskState = task;
    if (imageId && server.imageId) server.imageId = imageId;
    this.options.onAction(started);
    this.time.after(this.time.sampleDelay(action === "rebuild" ? "rebuildMs" : "rebootMs"), () => {
      server.taskState = null;
      const actionFault = this.actionFaults.get(server.id);
      if (actionFault === "hypervisor" || (actionFault === "image_access" && action === "rebuild")) {
        if (actionFault === "hypervisor") server.status = "ERROR";
        this.actionRecords.set(requestId, { serverId: server.id, message: "Error" });
        return;
      }
      // A rebuild leaves a stopped server stopped.
      if (action !== "rebuild" || server.status !== "SHUTOFF") server.status = "ACTIVE";
      this.options.onActionDone(started);
    });
    return { status: 202, headers: { "x-openstack-request-id": requestId } };
  }
}
