import type { Socket } from "node:net";
import { Duplex } from "node:stream";

/** An in-memory TCP socket. It uses no system call and no timer, so its I/O completes within one event-loop iteration. */
export class VirtualSocket extends Duplex {
  private peer: VirtualSocket | undefined;

  /** Completes the handshake, and passes the other end to `accept`. */
  connectTo(accept: (socket: Socket) => void): void {
    this.peer = new VirtualSocket();
    this.peer.peer = this;
    accept(this.peer.asSocket());
    this.emit("connect");
  }

  /** It implements the subset of `Socket` that checks and node:http use. */
  asSocket(): Socket {
    return this as unknown as Socket;
  }

  /** A connection is never idle for long, because closing one end always reaches the other. */
  setTimeout(): this {
    return this;
  }

  override _read(): void {}

  override _write(chunk: Buffer, _encoding: string, callback: () => void): void {
    this.peer?.push(chunk);
    callback();
  }

  override _final(callback: () => void): void {
    this.peer?.push(null);
    callback();
  }

  override _destroy(error: Error | null, callback: (error: Error | null) => void): void {
    this._final(() => callback(error));
  }
}
