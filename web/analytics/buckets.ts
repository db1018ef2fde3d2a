const HOUR_MS = 3_600_000;
const MIN_BUCKETS = 12;
const MAX_BUCKETS = 72;

/** Groups ascending `hours` into equal-width buckets, keeping empty ones. The width grows with the span. */
export function toBuckets<Hour extends { hour: string }>(hours: Hour[]) {
  const times = hours.map(({ hour }) => Date.parse(hour));
  const [firstMs = 0, lastMs = 0] = [times[0], times.at(-1)];
  const spanHours = (lastMs - firstMs) / HOUR_MS + 1;
  const widthMs = Math.ceil(spanHours / MAX_BUCKETS) * HOUR_MS;
  const length = Math.max(MIN_BUCKETS, Math.ceil((spanHours * HOUR_MS) / widthMs));
  const originMs = lastMs + HOUR_MS - length * widthMs;
  const buckets = Array.from({ length }, (_, index) => ({
    start: new Date(originMs + index * widthMs).toISOString(),
    hours: hours.filter(({ hour }) => Math.floor((Date.parse(hour) - originMs) / widthMs) === index),
  }));
  return { widthMs, buckets };
}
