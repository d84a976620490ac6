import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { DurableFs } from './durable-fs.js';

/** Must end the thread: PGlite swallows exceptions and would carry on in a broken state. */
export type Abort = (reason: string) => never;

const settings = {
  // The default is fdatasync, which Emscripten ignores and offers no hook for.
  wal_sync_method: 'fsync',
  shared_buffers: '32MB',
  max_wal_size: '128MB',
  min_wal_size: '32MB',
  log_line_prefix: '%e ',
  log_error_verbosity: 'terse',
  log_min_error_statement: 'panic',
};

const diskFull = '53100';
const ioError = '58030';

// PostgreSQL indents the later lines of a message, so text quoted from a query cannot match.
const gravestLogLine = new RegExp(`^(?:\\w{5} (?:PANIC|FATAL)|(?:${diskFull}|${ioError}) ERROR): +(.*)`);

/** The exit status by which PGlite unwinds the stack after an ordinary SQL error. */
const sqlErrorStatus = 100;

function abortOnCrash({ Module: module }: PGlite, abort: Abort): void {
  const handleMessage = module._PostgresMainLoopOnce;
  module._PostgresMainLoopOnce = () => {
    try {
      handleMessage();
    } catch (error) {
      const { status, message } = error as { status?: number; message?: string };
      if (status === sqlErrorStatus) throw error;
      abort(message ?? 'PostgreSQL crashed');
    }
  };
}

/** Starts PostgreSQL on `folder`, which the caller has locked. An empty folder is initialised. */
export async function startEngine(folder: string, abort: Abort): Promise<PGlite> {
  // A crash can leave this file empty, and PostgreSQL then refuses to start.
  rmSync(join(folder, 'postmaster.pid'), { force: true });
  const engine = await PGlite.create({
    fs: new DurableFs(folder),
    startParams: [
      ...PGlite.defaultStartParams.filter((parameter) => parameter !== '-F'), // -F turns fsync off.
      ...Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]),
    ],
    initDbStartParams: ['--no-sync', `--set=shared_buffers=${settings.shared_buffers}`],
    onStderr(line) {
      const reason = gravestLogLine.exec(line)?.[1];
      if (reason) abort(reason);
      return false;
    },
  });
  abortOnCrash(engine, abort);
  return engine;
}
