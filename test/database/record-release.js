// Writes this version's folder in `releases`: node --import ./test/support/plain-node.js test/database/record-release.js
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { spawnBus } from '../support/bus-process.ts';
import { postgresBinaries, query, startPostgres } from '../support/postgres-server.ts';
import { storeEverything } from '../support/stored-data.ts';
import { storeTurns } from '../support/stored-turns.ts';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const folder = join('test/database/releases', version);
const write = (file, lines) => writeFileSync(join(folder, file), `${lines.join('\n')}\n`);

/** Those with a comment are the engine's. The limiter's store installs its own. */
const FUNCTIONS = `
  select oid::regprocedure::text as signature, proname as name, pg_get_function_arguments(oid) as arguments,
    pg_get_function_result(oid) as result
  from pg_proc where pronamespace = 'weir'::regnamespace and obj_description(oid) is not null order by 1`;

async function embeddedFormat() {
  const dataDir = mkdtempSync(join(tmpdir(), 'weir-'));
  await (await spawnBus({ WEIR_DATA_DIR: dataDir })).stop();
  const format = readFileSync(join(dataDir, 'postgres', 'PG_VERSION'), 'utf8').trim();
  rmSync(dataDir, { recursive: true });
  return format;
}

async function record(url) {
  const bus = await spawnBus({ DATABASE_URL: url });
  const facts = { ...(await storeEverything(bus)), turns: await storeTurns(bus), madeAt: Date.now() };
  await bus.stop();
  write('facts.json', [JSON.stringify({ ...facts, embeddedFormat: await embeddedFormat() }, null, 2)]);

  write('functions.sql', [
    `-- The functions of release ${version}, less their bodies. Never edit it.`,
    'SET check_function_bodies = false;',
    ...(await query(url, FUNCTIONS)).flatMap((one) => [
      `CREATE FUNCTION weir.${one.name}(${one.arguments}) RETURNS ${one.result} LANGUAGE plpgsql AS '';`,
      `COMMENT ON FUNCTION ${one.signature} IS '${version} without bodies';`,
    ]),
  ]);

  const all = `select oid::regprocedure::text as signature from pg_proc where pronamespace = 'weir'::regnamespace`;
  await query(
    url,
    `drop function ${(await query(url, all)).map(({ signature }) => signature).join()} cascade`,
  );
  const flags = ['--schema=weir', '--inserts', '--no-owner', '--no-privileges', url];
  const dump = execFileSync(join(postgresBinaries, 'pg_dump'), flags, { encoding: 'utf8' });
  write('dump.sql', [
    `-- What release ${version} stored for storeEverything() and storeTurns(), from pg_dump, less the functions. Never edit it.`,
    ...dump.split('\n').filter((line) => !/^(--|\\|$)/.test(line)),
  ]);
}

mkdirSync(folder, { recursive: true });
const server = await startPostgres();
await record(server.url).finally(() => server.stop());
