import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { spawnWeir } from '../../test/support/bus-process.ts';
import { stopProcess } from '../../test/support/processes.ts';
import { now, perSecond } from '../harness/clock.js';
import { sized } from '../harness/options.js';
import { numberedBatches } from '../load/bodies.js';
import { profilingFlags } from '../servers/profiling.js';
import { temporaryFolder } from '../servers/temporary-folder.js';
import { startWeir } from '../servers/weir.js';

function* lines(count) {
  for (const orders of numberedBatches(count))
    yield orders.map((order) => `${JSON.stringify(order)}\n`).join('');
}

/** One run, from the command's start to its exit: it is as long as many samples. */
export async function commandLine(scope) {
  const count = sized(1_000_000);
  const file = join(await temporaryFolder(scope), 'orders.jsonl');
  await writeFile(file, lines(count), { flush: true });
  const weir = await startWeir(scope);
  const queue = await weir.subscribe();

  const start = now();
  const { run } = await scope.start(() => {
    const env = { WEIR_URL: weir.url, WEIR_KEY: weir.senderKey };
    const nodeArgs = profilingFlags(scope, 'command');
    const command = spawnWeir(['publish', queue.ref.messageType, '--lines', file], env, { nodeArgs });
    return { run: command, stop: () => stopProcess(command.child, 'SIGKILL') };
  });
  if ((await run.exited) !== 0) throw new Error(`weir publish failed: ${run.stderr}`);
  const samples = [perSecond(count, start)];

  queue.accepted = count;
  await weir.verify();
  return [{ work: '`weir publish` with 1,000,000 lines', unit: 'messages/s', contender: 'Weir', samples }];
}
