/** Milliseconds on the system's monotonic clock, so readings from different processes can be compared. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

export const perSecond = (count, since, until = now()) => (1000 * count) / (until - since);
