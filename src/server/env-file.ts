import { existsSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';

/** The environment, with what it lacks filled in from `.env` in the working folder. */
export function readEnvironment(): NodeJS.ProcessEnv {
  // TextDecoder drops the byte-order mark that Windows editors put before the first name.
  const file = existsSync('.env') ? parseEnv(new TextDecoder().decode(readFileSync('.env'))) : {};
  return { ...file, ...process.env };
}
