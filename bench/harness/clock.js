/** Milliseconds on the system's monotonic clock, so readings from different processes can be compared. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export const perSecond = (count, since, until = now()) => (1000 * count) / (until - since);

/** Resolves to the milliseconds that `work` took. */
export async function timed(work) {
  const start = now();
  await work();
  return now() - start;
}
