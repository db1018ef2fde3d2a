/** A minimal HTTP client, since it shares the CPU with the server under test. */
import { connect, type Socket } from "node:net";

/** Sends one request at a time on one connection. Responses must be ASCII and have a Content-Length. */
export class RawHttpClient {
  private readonly socket: Socket;
  private readonly headers: string;
  private received = "";
  private pending: { resolve(body: string): void; reject(error: Error): void } | undefined;

  constructor(url: string, token?: string) {
    const { host, hostname, port } = new URL(url);
    this.headers = `host: ${host}\r\n${token ? `authorization: Bearer ${token}\r\n` : ""}`;
    this.socket = connect({ host: hostname, port: Number(port), noDelay: true })
      .on("data", (chunk) => this.handleData(chunk.toString("latin1")))
      .on("error", (error) => this.pending?.reject(error))
      .on("close", () => this.pending?.reject(new Error(`The connection to ${url} was closed`)));
  }

  async post<Body>(path: string, input: object): Promise<Body> {
    const body = JSON.stringify(input);
    const contentHeaders = `content-type: application/json\r\ncontent-length: ${body.length}\r\n`;
    const response = await new Promise<string>((resolve, reject) => {
      this.pending = { resolve, reject };
      this.socket.write(`POST ${path} HTTP/1.1\r\n${this.headers}${contentHeaders}\r\n${body}`);
    });
    return JSON.parse(response);
  }

  close(): void {
    this.socket.destroy();
  }

  private handleData(text: string): void {
    this.received += text;
    const bodyOffset = this.received.indexOf("\r\n\r\n") + 4;
    const length = Number(/content-length: (\d+)/i.exec(this.received)?.[1]);
    if (bodyOffset < 4 || this.received.length < bodyOffset + length) return;
    const response = this.received;
    this.received = "";
    if (response.startsWith("HTTP/1.1 2")) this.pending?.resolve(response.slice(bodyOffset));
    else this.pending?.reject(new Error(response));
  }
}
