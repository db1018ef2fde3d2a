/** Maps each series in a scrape, including its labels, to its value. */
export const parseSamples = (text) =>
  Object.fromEntries(
    [...text.matchAll(/^(\w\S*) (\S+)$/gm)].map(([, series, value]) => [series, Number(value)]),
  );
