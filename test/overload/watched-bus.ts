import { once } from 'node:events';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { spawnBus } from '../support/bus-process.ts';

export const MIB = 1024 * 1024;
/** The server dies if it needs more. Buffers lie outside the heap, so tests check the resident size too. */
const HEAP_CAP_MIB = 256;

/** The built server under a heap cap. `memory()` resolves to its next report, in MiB. */
export async function spawnWatchedBus(env) {
  const nodeArgs = [
    `--max-old-space-size=${HEAP_CAP_MIB}`,
    `--require=${resolve('test/overload/memory-probe.cjs')}`,
  ];
  const bus = await spawnBus(env, { nodeArgs });
  const lines = createInterface({ input: bus.child.stderr });
  const gone = new AbortController();
  void bus.exited.then(() => gone.abort(new Error(`The server died: ${bus.stderr.slice(-2000)}`)));
  bus.memory = async () => {
    for (;;) {
      const [line] = await once(lines, 'line', { signal: gone.signal });
      if (line.startsWith('memory '))
        return JSON.parse(line.slice(7), (name, value) => (name ? Math.round(value / MIB) : value));
    }
  };
  return bus;
}
