/** By nearest rank, so the result is always a value that was measured. */
export function percentile(values, fraction) {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.max(0, Math.ceil(fraction * sorted.length) - 1)];
}

export const median = (values) => percentile(values, 0.5);
