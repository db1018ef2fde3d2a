/** Runs a real validator or prober in this process, and can stop and restart it. */
export class InProcessAgent {
  private controller: AbortController | undefined;
  private stopped = Promise.resolve();

  constructor(
    private readonly run: (signal: AbortSignal) => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Does nothing if the agent is running. */
  start(): void {
    if (this.controller) return;
    this.controller = new AbortController();
    const { signal } = this.controller;
    this.stopped = this.stopped.then(() => this.run(signal)).catch(this.onError);
  }

  /** The server is not notified, as after a crash. */
  stop(): Promise<void> {
    this.controller?.abort();
    this.controller = undefined;
    return this.stopped;
  }
}
