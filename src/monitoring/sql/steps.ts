/** Samples are taken this often, and kept this close together for `FINE_HISTORY_MS`. */
export const FINE_STEP_MS = 5000;
export const FINE_HISTORY_MS = 300_000;
/** Older samples of a queue are thinned to this. */
export const COARSE_STEP_MS = 30_000;

/** Senders are counted by the fine step for a minute, and by the minute for the rest of the hour. */
export const MINUTE_MS = 60_000;
