import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { eventually, findProgram, freePort, stopProcess } from './processes.ts';

export const redisProgram = findProgram('redis-server');
export const valkeyProgram = findProgram('valkey-server');

const host = '127.0.0.1';

async function command(port, ...words) {
  // After a refused connection, ioredis would wait 2 s for a close that has already happened, and keep Jest alive.
  const client = new Redis({ host, port, retryStrategy: null, disconnectTimeout: 0 }).on('error', () => {});
  try {
    return await client.call(...words);
  } finally {
    client.disconnect();
  }
}

/** A throwaway server on loopback. `crash()` then `start()` is a restart with nothing kept. */
export async function startRedis({ program = redisProgram, settings = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'weir-redis-'));
  const port = await freePort();
  const flags = Object.entries({ port, bind: host, dir: folder, save: '', ...settings });
  let child;
  const server = {
    host,
    port,
    command: (...words) => command(port, ...words),
    async start() {
      child = spawn(
        program,
        flags.flatMap(([name, value]) => [`--${name}`, String(value)]),
        { stdio: 'ignore' },
      );
      await eventually(() => server.command('ping'));
    },
    signal: (name) => child.kill(name),
    crash: () => stopProcess(child, 'SIGKILL'),
    async stop() {
      await server.crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}

/** Three masters that share the slots. */
export async function startRedisCluster() {
  const nodes = [];
  const bounds = [0, 5461, 10_922, 16_384];
  for (let index = 0; index < 3; index++) {
    const busPort = await freePort();
    const node = await startRedis({ settings: { 'cluster-enabled': 'yes', 'cluster-port': busPort } });
    await node.command('cluster', 'addslotsrange', bounds[index], bounds[index + 1] - 1);
    for (const other of nodes) await other.command('cluster', 'meet', host, node.port, busPort);
    nodes.push(node);
  }
  for (const node of nodes) {
    await eventually(
      async () => (await node.command('cluster', 'info')).includes('cluster_state:ok'),
      30_000,
    );
  }
  return { nodes, stop: () => Promise.all(nodes.map((node) => node.stop())) };
}
