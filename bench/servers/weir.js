import { WeirClient } from '../../dist/src/client/index.js';
import { ADMIN_KEY } from '../../test/support/api.ts';
import { spawnBus } from '../../test/support/bus-process.ts';
import { BOUND, REF, SENDER } from '../libraries/names.js';
import { HttpQueue } from '../load/http-queue.js';
import { freshDatabase } from './postgres.js';
import { profilingFlags } from './profiling.js';

/** One `weir serve`, with its defaults. `env` says where its database is. */
export async function serveWeir(scope, env) {
  const bus = await scope.start(() => spawnBus(env, { nodeArgs: profilingFlags(scope, 'server') }));
  return { url: bus.url, port: Number(new URL(bus.url).port), pid: bus.child.pid };
}

/** Instances of the server on one database, with a sender that has a key. */
export async function startWeir(scope, { instances = 1, sender, dataDir, database } = {}) {
  if (!dataDir) database ??= await freshDatabase(scope);
  const env = dataDir ? { WEIR_DATA_DIR: dataDir } : { DATABASE_URL: database.url };
  const servers = await Promise.all(Array.from({ length: instances }, () => serveWeir(scope, env)));
  const [{ url, pid }] = servers;
  const admin = new WeirClient({ url, key: ADMIN_KEY });
  await admin.putClient(SENDER, { canSend: ['*'], ...sender });
  const { key: senderKey } = await admin.createKey(SENDER);

  /** Counts the rows themselves where they can be reached, and not only what Weir says of them. */
  async function stored(ref) {
    if (!database) return (await admin.getSubscription(ref)).queueLength;
    const [{ count }] = await database.query(
      `select count(*)::integer from weir.message where subscription =
        (select id from weir.subscription where client = $1 and "messageType" = $2)`,
      [ref.client, ref.messageType],
    );
    return count;
  }

  /** A bounded subscription, and the load on it. */
  async function subscribe(settings, names) {
    const ref = { ...REF, ...names };
    await admin.putSubscription(ref, { ...BOUND, ...settings });
    return new HttpQueue({
      ports: servers.map(({ port }) => port),
      ref,
      senderKey,
      receiverKey: (await admin.createKey(ref.client)).key,
      stored: () => stored(ref),
      wrap: (order) => ({ body: JSON.stringify(order), contentType: 'application/json' }),
      unwrap: ({ body }) => JSON.parse(body),
    });
  }

  return { url, pid, admin, senderKey, database, subscribe };
}
