/** Resolves at the first SIGTERM or SIGINT. A second one ends the process at once. */
export function waitForStopSignal(): Promise<void> {
  return new Promise((resolve) => {
    const handleSignal = () => {
      process.off("SIGTERM", handleSignal).off("SIGINT", handleSignal);
      resolve();
    };
    process.on("SIGTERM", handleSignal).on("SIGINT", handleSignal);
  });
}
