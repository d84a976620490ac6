import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unprivileged, unprivilegedFolder } from '../support/postgres-server.ts';

export const fakeTimeLibrary = ['', ...readdirSync('/usr/lib')]
  .map((folder) => join('/usr/lib', folder, 'faketime/libfaketime.so.1'))
  .find((path) => existsSync(path));

/**
 * A wall clock that can be set. Programs started with `env` read it, through libfaketime.
 *
 * The clock is a file's time of modification, plus the time since this call. An offset written in the file would be
 * simpler, but libfaketime allocates memory to read it. PostgreSQL reads the clock in a signal handler, where that
 * corrupts the heap.
 */
export async function steppedClock() {
  const folder = unprivilegedFolder('weir-clock-');
  const file = join(folder, 'start');
  const startSeconds = Math.floor(Date.now() / 1000);
  let offset = 0;
  const step = (seconds) => {
    offset += seconds;
    utimesSync(file, startSeconds + offset, startSeconds + offset);
  };
  writeFileSync(file, '');
  step(0);
  const env = {
    LD_PRELOAD: fakeTimeLibrary,
    FAKETIME: '%',
    FAKETIME_FOLLOW_FILE: file,
    FAKETIME_DONT_RESET: '1',
    FAKETIME_NO_CACHE: '1',
    FAKETIME_DONT_FAKE_MONOTONIC: '1',
  };
  // This process keeps the moment of the start in shared memory, so that a server which starts later counts from it too.
  const keeper = spawn('bash', ['-c', 'echo "$FAKETIME_SHARED"; read -r'], { env, ...unprivileged });
  const [sharedMemory] = await once(keeper.stdout, 'data');
  return {
    env: { ...env, FAKETIME_SHARED: String(sharedMemory).trim() },
    get offsetSeconds() {
      return offset;
    },
    step,
    async remove() {
      keeper.stdin.end();
      await once(keeper, 'exit');
      rmSync(folder, { recursive: true });
    },
  };
}
