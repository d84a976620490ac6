import { spawn } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { query, unprivileged, unprivilegedFolder } from './postgres-server.ts';
import { describeIf, eventually, findProgram, freePort, stopProcess } from './processes.ts';

export const pgBouncerProgram = findProgram('pgbouncer');

export const describeWithPgBouncer = describeIf(
  pgBouncerProgram && process.env.WEIR_TEST_DATABASE_URL,
  'PgBouncer and PostgreSQL',
);

/** PgBouncer in transaction mode on loopback, in front of one database. `crash()` then `start()` is a restart. */
export async function startPgBouncer(databaseUrl) {
  const target = new URL(databaseUrl);
  const folder = unprivilegedFolder('weir-pgbouncer-');
  const port = await freePort();
  const password = target.password && `password='${decodeURIComponent(target.password)}'`;
  // Round robin hands each transaction to another connection, so reliance on session state shows at once.
  writeFileSync(
    join(folder, 'pgbouncer.ini'),
    `[databases]
* = host=${target.hostname} port=${target.port || 5432} user=${target.username} ${password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
server_login_retry = 1
max_client_conn = 300
`,
  );
  let child;
  const pooler = {
    url: Object.assign(new URL(target), { host: `127.0.0.1:${port}` }).href,
    async start() {
      child = spawn(pgBouncerProgram, ['pgbouncer.ini'], { ...unprivileged, cwd: folder, stdio: 'ignore' });
      await eventually(() => query(pooler.url, 'select 1'));
    },
    crash: () => stopProcess(child, 'SIGKILL'),
    async stop() {
      await pooler.crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await pooler.start();
  return pooler;
}
