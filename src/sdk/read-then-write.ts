import { WeirError } from './errors.js';

const MOST_TRIES = 5;

/** Reads settings and writes a change that was made from them. If somebody else writes in between, it starts again. */
export async function readThenWrite<Latest, Result>(
  read: () => Promise<Latest>,
  write: (latest: Latest) => Promise<Result>,
): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await write(await read());
    } catch (error) {
      const lostRace = error instanceof WeirError && error.code === 'precondition_failed';
      if (!lostRace || tries === MOST_TRIES) throw error;
    }
  }
}

/** Makes a patch conditional: the bus refuses it unless each setting that it changes is still as in `latest`. */
export function ifStill<Settings extends object>(
  latest: Settings,
  changes: Partial<Settings>,
): Partial<Settings> & { ifUnchanged: Partial<Settings> } {
  const asRead = Object.entries(latest).filter(([name]) => changes[name as keyof Settings] !== undefined);
  return { ...changes, ifUnchanged: Object.fromEntries(asRead) as Partial<Settings> };
}
