import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { eventually, findProgram, freePort, stopProcess } from './processes.ts';

export const redisProgram = findProgram('redis-server');

async function ping(url) {
  const client = new Redis(url, { retryStrategy: null }).on('error', () => {});
  return client.ping().finally(() => client.disconnect());
}

/** A throwaway server on loopback. It keeps nothing on disk unless `settings` say so. */
export async function startRedis({ settings = {}, program = redisProgram } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'weir-redis-'));
  const port = await freePort();
  const flags = Object.entries({ port, bind: '127.0.0.1', dir: folder, save: '', ...settings });
  let child;
  const server = {
    url: `redis://127.0.0.1:${port}`,
    port,
    async start() {
      const args = flags.flatMap(([name, value]) => [`--${name}`, String(value)]);
      child = spawn(program, args, { stdio: 'ignore' });
      await eventually(() => ping(server.url));
    },
    crash: () => stopProcess(child, 'SIGKILL'),
    async stop() {
      await server.crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}
