/** Returns an option's value, or throws an error that names the option. */
export function wholeNumber(name: string, value: number, min: number, max = Infinity): number {
  if ((Number.isInteger(value) || value === Infinity) && value >= min && value <= max) return value;
  const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
  throw new RangeError(`${name} must be a whole number ${range}, not ${String(value)}`);
}
