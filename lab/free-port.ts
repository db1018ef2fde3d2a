import getPort from "get-port";

/** Returns a free loopback port, for a program that needs its port before it starts. */
export const getFreePort = (): Promise<number> => getPort({ host: "127.0.0.1" });
