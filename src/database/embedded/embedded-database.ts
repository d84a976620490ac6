import { existsSync, lstatSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type pg from 'pg';
import { DatabaseThread } from './database-thread.js';
import { ensureFolder } from './disk-sync.js';
import { lockFolder } from './folder-lock.js';
import { SessionLine, ThreadSocket } from './thread-socket.js';

export interface EmbeddedDatabase {
  /** For one pool at a time: the database has a single session. */
  poolOptions: pg.PoolConfig;
  /** End the pool first: a connection still open fails, and its transaction is rolled back. */
  close(): Promise<void>;
}

async function startThread(folder: string): Promise<DatabaseThread> {
  if (!existsSync(folder)) {
    const failure = await new DatabaseThread({ job: 'create', folder }).ended;
    if (failure) throw new Error(failure);
  } else if (lstatSync(folder).isSymbolicLink()) {
    // Two data folders, each with its own lock, could then share one database.
    throw new Error(`${folder} is a symbolic link. Move or link the whole data folder instead`);
  } else if (!existsSync(join(folder, 'PG_VERSION'))) {
    // PGlite would write a new database over whatever is there.
    throw new Error(`${folder} is not a whole database: it has no PG_VERSION file`);
  }
  const thread = new DatabaseThread({ job: 'serve', folder });
  const failure = await Promise.race([thread.ready, thread.ended]);
  if (failure) throw new Error(failure);
  return thread;
}

async function lockAndStart(dataDir: string): Promise<{ thread: DatabaseThread; unlock: () => void }> {
  let unlock: (() => void) | undefined;
  try {
    ensureFolder(dataDir);
    unlock = await lockFolder(dataDir);
    return { thread: await startThread(join(dataDir, 'postgres')), unlock };
  } catch (cause) {
    unlock?.();
    throw new Error(`Cannot open the embedded database in ${dataDir}: ${(cause as Error).message}`, {
      cause,
    });
  }
}

/**
 * Opens the database in `dataDir`, creating it if need be. `onFatal` is called once if it later stops by itself,
 * as on a full disk; every query fails from then on, and opening it again recovers what was committed.
 */
export async function openEmbeddedDatabase(
  dataDir: string,
  options: { onFatal(error: Error): void },
): Promise<EmbeddedDatabase> {
  const absoluteDir = resolve(dataDir);
  const { thread, unlock } = await lockAndStart(absoluteDir);
  const line = new SessionLine(thread);

  const stopped = thread.ended.then((failure) => {
    unlock();
    if (!failure) return;
    const error = new Error(`The embedded database in ${absoluteDir} stopped: ${failure}`);
    line.cut(error);
    options.onFatal(error);
  });

  return {
    poolOptions: {
      max: 1,
      idleTimeoutMillis: 0,
      stream: () => new ThreadSocket(line),
      // Stated so that PGUSER, PGSSLMODE and the like, meant for some server, have no effect.
      user: 'postgres',
      database: 'postgres',
      ssl: false,
    },
    close() {
      line.cut(new Error('The embedded database is closed'));
      thread.send({ type: 'close' });
      return stopped;
    },
  };
}
