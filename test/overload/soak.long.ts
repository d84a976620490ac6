// `npm run test:soak`. WEIR_SOAK_MINUTES changes its length.
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startPostgres } from '../support/postgres-server.ts';
import { sleep } from '../support/processes.ts';
import { startSteadyTraffic } from './steady-traffic.ts';
import { MIB, spawnWatchedBus } from './watched-bus.ts';

const MINUTES = Number(process.env.WEIR_SOAK_MINUTES ?? 20);
/** From the second quarter of the run to the last, in MiB. About 200 MiB of messages pass in between. */
const ALLOWED_GROWTH = { rss: 24, heap: 4, tables: 16, wal: 32 };

function mibIn(folder) {
  const sizes = readdirSync(folder, { recursive: true }).map(
    (file) => statSync(join(folder, file), { throwIfNoEntry: false })?.size ?? 0,
  );
  return Math.round(sizes.reduce((sum, size) => sum + size) / MIB);
}

/** Memory at its lowest, which is what collection cannot free, and disk at its highest. */
function summary(samples) {
  const all = (name) => samples.map((sample) => sample[name]);
  return {
    rss: Math.min(...all('rss')),
    heap: Math.min(...all('heapUsed')),
    tables: Math.max(...all('tables')),
    wal: Math.max(...all('wal')),
  };
}

async function soak(name, env, folder) {
  const bus = await spawnWatchedBus(env);
  const minutes = [];
  let counts;
  try {
    const stopTraffic = await startSteadyTraffic(bus);
    try {
      for (let end = Date.now() + 60_000; minutes.length < MINUTES; end += 60_000) {
        const samples = [];
        for (; Date.now() < end; await sleep(1000)) {
          const disk = { tables: mibIn(join(folder, 'base')), wal: mibIn(join(folder, 'pg_wal')) };
          samples.push({ ...(await bus.memory()), ...disk });
        }
        minutes.push(samples);
        process.stderr.write(`${name}, minute ${minutes.length}, MiB: ${JSON.stringify(summary(samples))}\n`);
      }
    } finally {
      counts = await stopTraffic();
    }
  } finally {
    await bus.stop();
  }
  process.stderr.write(`${name}: ${JSON.stringify(counts)}\n`);

  expect(counts.unexpected).toEqual([]);
  expect(counts.acknowledged).toBeGreaterThan(counts.accepted * 0.9);
  const quarter = (n) => summary(minutes.slice(((n - 1) * MINUTES) / 4, (n * MINUTES) / 4).flat());
  const [early, late] = [quarter(2), quarter(4)];
  const grown = Object.keys(late).filter((what) => late[what] - early[what] > ALLOWED_GROWTH[what]);
  expect(grown.map((what) => `${what} grew from ${early[what]} to ${late[what]} MiB`)).toEqual([]);
}

jest.setTimeout((MINUTES + 3) * 60_000);

describe('memory and disk stay flat under steady traffic', () => {
  it.concurrent('on PostgreSQL', async () => {
    // The log grows to this size whatever Weir does, and with the default of 1 GB takes most of the run to get there.
    const postgres = await startPostgres({ settings: { max_wal_size: '96MB' } });
    await soak('PostgreSQL', { DATABASE_URL: postgres.url }, postgres.folder).finally(() => postgres.stop());
  });

  it.concurrent('on the embedded database', async () => {
    const dataDir = mkdtempSync(join(tmpdir(), 'weir-'));
    await soak('Embedded', { WEIR_DATA_DIR: dataDir }, join(dataDir, 'postgres')).finally(() =>
      rmSync(dataDir, { recursive: true }),
    );
  });
});
