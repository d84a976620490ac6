import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { postgresBinaries } from '../../test/support/postgres-server.ts';
import { redisProgram } from '../../test/support/redis-server.ts';
import { options } from '../harness/options.js';
import { rabbitVersion } from '../servers/rabbitmq.js';

const manifest = (folder) => JSON.parse(readFileSync(new URL(`${folder}/package.json`, import.meta.url)));
const programVersion = (path) => /\d+(\.\d+)+/.exec(execFileSync(path, ['--version']))[0];

/** What a figure was measured on. */
export function describeEnvironment() {
  const peers = Object.keys(manifest('..').dependencies).filter((name) => !name.startsWith('@aws-sdk'));
  const versions = {
    Node: process.versions.node,
    PostgreSQL: programVersion(join(postgresBinaries, 'postgres')),
    Redis: redisProgram && programVersion(redisProgram),
    RabbitMQ: rabbitVersion(),
    Weir: manifest('../..').version,
    ...Object.fromEntries(peers.map((name) => [name, manifest(`../node_modules/${name}`).version])),
    '@nestjs/throttler': manifest('../../node_modules/@nestjs/throttler').version,
  };
  return {
    hardware: `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}`,
    versions: Object.entries(versions)
      .filter(([, version]) => version)
      .map((entry) => entry.join(' '))
      .join(', '),
    sampling: `Run with \`--rounds ${options.rounds} --seconds ${options.sampleMs / 1000}\``,
  };
}
