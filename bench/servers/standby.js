import { startPostgres } from '../../test/support/postgres-server.ts';
import { urlAtDistance } from './distance.js';
import { postgres } from './postgres.js';

export const STANDBY_MS = 10;

/** A primary whose every commit waits for a standby that is `STANDBY_MS` away. */
export async function withStandby(scope) {
  const primary = await scope.start(postgres);
  const standbyOf = { url: await urlAtDistance(scope, primary.url, STANDBY_MS) };
  await scope.start(() => startPostgres({ standbyOf, settings: { cluster_name: 'standby' } }));
  await primary.configure('synchronous_standby_names', 'standby');
  return { url: primary.url, stop() {} };
}
