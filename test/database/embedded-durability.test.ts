import { fork } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { eventually, stopProcess } from '../support/processes.ts';

const root = mkdtempSync(join(tmpdir(), 'weir-embedded-'));
// Longer than the path of a Unix socket may be.
const dataDir = join(root, 'long name é '.repeat(12).trim(), 'data');
const folder = join(dataDir, 'postgres');
const faultFile = join(root, 'fault');
const children = [];

function startHost(directory = dataDir) {
  const probe = JSON.stringify(join(__dirname, 'embedded-disk-probe.cjs'));
  const child = fork(join(__dirname, 'embedded-host.js'), [directory], {
    env: { ...process.env, PROBE_DIR: root, NODE_OPTIONS: `--require ${probe}` },
  });
  children.push(child);
  const nextMessage = async () => (await once(child, 'message'))[0];
  return {
    started: nextMessage(),
    run(...statements) {
      child.send(statements);
      return nextMessage();
    },
    kill: () => stopProcess(child, 'SIGKILL'),
    async close() {
      child.disconnect();
      return (await once(child, 'exit'))[0];
    },
  };
}

async function openHost() {
  const host = startHost();
  expect(await host.started).toEqual({ opened: true });
  return host;
}

function takeSyncs() {
  const paths = readFileSync(join(root, 'syncs'), 'utf8').split('\n');
  writeFileSync(join(root, 'syncs'), '');
  return paths;
}

let afterKilledStart;
let firstStartSyncs;

beforeAll(async () => {
  const killed = startHost();
  await eventually(() => existsSync(join(`${folder}.new`, 'PG_VERSION')), 50_000);
  await killed.kill();
  afterKilledStart = readdirSync(dataDir).toSorted();
  writeFileSync(join(dataDir, 'admin-key'), 'kept');

  const host = await openHost();
  firstStartSyncs = takeSyncs();
  await host.run('create table notes (body text)');
  await host.close();
}, 120_000);

afterEach(async () => {
  await Promise.all(children.splice(0).map((child) => stopProcess(child, 'SIGKILL')));
  rmSync(faultFile, { force: true });
});

afterAll(() => rmSync(root, { recursive: true, force: true }));

test('a kill during the first start leaves no database, and the next start makes a whole one', () => {
  expect(afterKilledStart).toEqual(['lock', 'postgres.new']);
  expect(readdirSync(dataDir).toSorted()).toEqual(['admin-key', 'lock', 'postgres']);
  expect(readFileSync(join(dataDir, 'admin-key'), 'utf8')).toBe('kept');
  expect(statSync(folder).mode & 0o777).toBe(0o700);
});

test('the first start syncs the new files and the folders that lead to them', () => {
  const catalog = join('base', '5');
  const expected = ['', 'PG_VERSION', catalog, join(catalog, '1255')].map((path) =>
    join(`${folder}.new`, path),
  );
  expect(firstStartSyncs).toEqual(expect.arrayContaining([...expected, dataDir, dirname(dataDir), root]));
});

test('each commit syncs the log, and a checkpoint syncs data files and folders', async () => {
  const host = await openHost();
  takeSyncs();
  await host.run(...Array(50).fill(`insert into notes values ('synced')`));
  expect(takeSyncs().filter((path) => path.includes('pg_wal')).length).toBeGreaterThanOrEqual(50);

  const { results } = await host.run(`select pg_relation_filepath('notes') as path`, 'checkpoint');
  const expected = [results[0][0].path, 'global/pg_control', 'pg_xact'].map((path) => join(folder, path));
  expect(takeSyncs()).toEqual(expect.arrayContaining(expected));
});

test('kill -9 frees the folder, keeps what was committed and drops what was not', async () => {
  const killed = await openHost();
  await killed.run(
    `insert into notes values ('kill: yes')`,
    'begin',
    `insert into notes values ('kill: no')`,
  );
  await killed.kill();
  writeFileSync(join(folder, 'postmaster.pid'), '');

  const { results } = await (await openHost()).run(`select body from notes where body like 'kill:%'`);
  expect(results).toEqual([[{ body: 'kill: yes' }]]);
});

test('of processes that start together one opens the folder, and the rest say why not', async () => {
  const outcomes = await Promise.all([startHost(), startHost(), startHost()].map((host) => host.started));
  const refusal = `Cannot open the embedded database in ${dataDir}: another Weir is using it. Stop that one, or set WEIR_DATA_DIR to another folder`;
  expect(outcomes.filter((outcome) => !outcome.opened)).toEqual([{ refusal }, { refusal }]);
});

test('close shuts PostgreSQL down cleanly and lets the process exit', async () => {
  const host = await openHost();
  await host.run(`create unlogged table lost_in_a_crash as select 1 as one`);
  expect(await host.close()).toBe(0);
  const { results } = await (await openHost()).run('table lost_in_a_crash');
  expect(results).toEqual([[{ one: 1 }]]);
});

test.each([
  { call: 'write', path: 'pg_wal', code: 'ENOSPC', reason: /No space left on device/ },
  { call: 'fsync', path: 'pg_wal', code: 'EIO', reason: /could not fsync.*I\/O error/ },
  { call: 'write', path: '/base/', code: 'ENOSPC', reason: /could not extend.*No space left on device/ },
])('$code from a $call in $path is fatal, fails waiting queries and loses nothing', async (fault) => {
  const host = await openHost();
  await host.run('truncate notes', `insert into notes values ('before')`);
  writeFileSync(faultFile, JSON.stringify(fault));

  const { results, fatal } = await host.run(
    `insert into notes select 'after' from generate_series(1, 1000)`,
    'select 1',
  );
  expect(fatal).toEqual([expect.stringMatching(fault.reason)]);
  expect(fatal[0]).toContain(`The embedded database in ${dataDir} stopped: `);
  expect(results).toEqual([fatal[0], fatal[0]]);
  expect(await host.close()).toBe(0);

  rmSync(faultFile);
  const reopened = await (await openHost()).run(`select body from notes where body = 'before'`);
  expect(reopened.results).toEqual([[{ body: 'before' }]]);
});

test('a link to the database from another data folder, which would get round the lock, is refused', async () => {
  const linked = join(root, 'linked');
  mkdirSync(linked);
  symlinkSync(folder, join(linked, 'postgres'));
  expect((await startHost(linked).started).refusal).toMatch(/is a symbolic link/);
});

test('a folder that is not a whole database is refused and left as it is', async () => {
  const damaged = join(root, 'damaged');
  mkdirSync(join(damaged, 'postgres', 'base'), { recursive: true });
  expect((await startHost(damaged).started).refusal).toMatch(/is not a whole database/);
  expect(readdirSync(join(damaged, 'postgres'))).toEqual(['base']);
});
