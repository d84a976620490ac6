import { inspect } from 'node:util';

export function badOption(name: string, expected: string, value: unknown): RangeError {
  return new RangeError(`${name} must be ${expected}, not ${inspect(value, { depth: 0 })}`);
}

/** Returns an option's value, or throws an error that names the option. `Infinity` passes only as `max`. */
export function wholeNumber(name: string, value: number, min: number, max = Number.MAX_SAFE_INTEGER): number {
  if ((Number.isInteger(value) || value === Infinity) && value >= min && value <= max) return value;
  const range = max < Number.MAX_SAFE_INTEGER || value > max ? `from ${min} to ${max}` : `of at least ${min}`;
  throw badOption(name, `a whole number ${range}`, value);
}

export function oneOf<Value extends string>(name: string, value: Value, choices: readonly Value[]): Value {
  if (choices.includes(value)) return value;
  throw badOption(name, `one of ${choices.join(', ')}`, value);
}
