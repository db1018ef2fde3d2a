// Loaded into the programs under test. The heap after garbage collection shows a leak long before the resident size
// does.
process.on("SIGUSR2", () => {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  const peakResidentBytes = process.resourceUsage().maxRSS * 1024;
  console.error(JSON.stringify({ memory: { liveBytes: heapUsed + external, peakResidentBytes } }));
});
