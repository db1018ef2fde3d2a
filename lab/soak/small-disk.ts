/** A disk that may be filled: a tmpfs in a mount namespace that ends with the soak. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, rmdirSync, rmSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getSystemErrorCode } from "../../shared/dial.ts";

const TMPFS = 0x01021994;
const BLOCK = Buffer.alloc(4 * 2 ** 20);
/** Limits how long one call of `fill` blocks the simulated cloud. */
const BLOCKS_PER_CALL = 16;

/** Runs this program again in such a namespace, with the disk's path in `variable`. Resolves with its exit status. */
export async function rerunWithSmallDisk(variable: string, megabytes: number): Promise<number> {
  const disk = mkdtempSync(join(tmpdir(), "ipvet-disk-"));
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  // A non-root user is mapped to root only for the mount, because PostgreSQL does not run as root.
  const [enter, leave] =
    uid === 0 ? [[], ""] : [["--map-root-user"], `unshare --map-user=${uid} --map-group=${gid}`];
  const script = `mount -t tmpfs -o size=${megabytes}m,mode=755 ipvet "$${variable}" && exec ${leave} "$@"`;
  const self = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const child = spawn("unshare", [...enter, "--mount", "sh", "-c", script, "sh", ...self], {
    env: { ...process.env, [variable]: disk },
    stdio: "inherit",
  });
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => child.kill(signal));
  const [status] = await once(child, "close").finally(() => rmdirSync(disk));
  return status ?? 1;
}

export class SmallDisk {
  private readonly filler: string;

  constructor(
    readonly path: string,
    megabytes: number,
  ) {
    const { type, blocks, bsize } = statfsSync(path);
    if (type !== TMPFS || blocks * bsize !== megabytes * 2 ** 20)
      throw new Error(`${path} is not the soak's own tmpfs of ${megabytes} MB, and will not be filled.`);
    this.filler = join(path, "filler");
  }

  /** Consumes more of the free space. Returns true when none is left. */
  fill(): boolean {
    try {
      for (let count = 0; count < BLOCKS_PER_CALL; count++) appendFileSync(this.filler, BLOCK);
      return false;
    } catch (error) {
      if (getSystemErrorCode(error) !== "ENOSPC") throw error;
      return true;
    }
  }

  free(): void {
    rmSync(this.filler, { force: true });
  }
}
