import { inspect } from 'node:util';

/** A handler can throw anything. */
export function errorText(error: unknown): string {
  const { name = 'Error', message } = Object(error) as Partial<Error>;
  return typeof message === 'string' ? `${name}: ${message}` : inspect(error);
}
