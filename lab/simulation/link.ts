/** The agents' transport to the server, which can lose, delay and duplicate requests. */
import type { ServerResponse, Transport } from "../../agent/transport.ts";
import type { Clock, Random } from "../../shared/clock.ts";

/** Longer than a lease, so that a delayed report can arrive after its attempt has closed. */
const MAX_DELAY_MS = 90_000;

export class Link {
  /** The probability of each fault: request lost, response lost, request delayed, request repeated later. */
  faultRates = { reports: 0, polls: 0 };

  constructor(
    private readonly clock: Clock,
    private readonly random: Random,
  ) {}

  /**
   * `isReachable` tells whether the agent's packets are routed at this moment. The server is never notified of a
   * closed connection, so an abandoned long poll keeps running.
   */
  createTransport(
    handleRequest: (path: string, body: string) => Promise<ServerResponse>,
    isReachable: () => boolean,
  ): Transport {
    return (path, body, onConnect) => {
      const faultRate = this.faultRates[body.includes('"wait_seconds"') ? "polls" : "reports"];
      const drawFault = () => faultRate > 0 && this.random() < faultRate;
      const response = new Promise<ServerResponse>((resolve) => {
        const deliver = () => {
          const handled = handleRequest(path, body);
          const respond = () => isReachable() && !drawFault() && resolve(handled);
          handled.then(respond, respond);
        };
        const deliverLater = () => this.clock.setTimer(this.random() * MAX_DELAY_MS, deliver);

        if (!isReachable()) return;
        onConnect();
        if (drawFault()) return;
        if (drawFault()) deliverLater();
        else deliver();
        if (drawFault()) deliverLater();
      });
      return { response, close() {} };
    };
  }
}
