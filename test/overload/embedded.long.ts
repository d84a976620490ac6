// Part of `npm run test:soak`.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { overloadSuite } from './overload-suite.ts';
import { spawnWatchedBus } from './watched-bus.ts';

jest.setTimeout(120_000);

describe('an overloaded server on the embedded database', () => {
  const bus = {};
  let dataDir;
  beforeAll(async () => {
    dataDir = mkdtempSync(join(tmpdir(), 'weir-'));
    Object.assign(bus, await spawnWatchedBus({ WEIR_DATA_DIR: dataDir }));
  });
  afterAll(async () => {
    await bus.stop('SIGKILL');
    rmSync(dataDir, { recursive: true });
  });

  overloadSuite(bus, 1280);
});
