import { busSchema } from '../../src/bus-schema.js';
import { BusDataSource } from '../../src/database/data-source.js';
import { Migrator } from '../../src/database/migrator.js';
import { startBus } from '../support/bus.ts';
import { runWeir } from '../support/bus-process.ts';
import { createDatabase, describeWithPostgres, query } from '../support/postgres.ts';

const NAMES = busSchema.migrations.map(({ name }) => name);

describeWithPostgres('migrations', () => {
  let database;
  let dataSource;
  let migrator;
  beforeEach(async () => {
    database = await createDatabase();
    dataSource = await BusDataSource.open({ databaseUrl: database.url }, busSchema);
    migrator = new Migrator(dataSource, busSchema);
  });
  afterEach(async () => {
    await dataSource.destroy();
    await database.drop();
  });

  const columns = () =>
    dataSource.query(`
      select table_name as table, column_name as name, data_type as type, column_default as default, is_nullable as nullable
      from information_schema.columns where table_schema = 'weir' and table_name <> 'migrations' order by 1, 2`);

  test('the second adds exactly the two columns, and keeps existing rows both ways', async () => {
    await migrator.run();
    for (const _later of NAMES.slice(2)) await migrator.revert();
    const withLimit = await columns();
    expect(await migrator.revert()).toBe(NAMES[1]);
    const base = (await columns()).map((column) => JSON.stringify(column));
    expect(withLimit.filter((column) => !base.includes(JSON.stringify(column)))).toEqual([
      { table: 'subscription', name: 'maxQueueLength', type: 'integer', default: '1000', nullable: 'NO' },
      {
        table: 'subscription',
        name: 'restrictQueueLength',
        type: 'boolean',
        default: 'false',
        nullable: 'NO',
      },
    ]);
    expect(base).toHaveLength(withLimit.length - 2);

    await dataSource.query(
      `insert into weir.client values ('old', '{}'); insert into weir.subscription (client, "messageType") values ('old', 'T')`,
    );
    expect(await migrator.run()).toEqual(NAMES.slice(1));
    expect(await dataSource.query('select * from weir.subscription')).toMatchObject([
      { client: 'old', restrictQueueLength: false, maxQueueLength: 1000 },
    ]);
  });

  test('they all revert, leaving no table or function, and apply again', async () => {
    await migrator.run();
    const migrated = await columns();
    for (const name of NAMES.toReversed()) expect(await migrator.revert()).toBe(name);
    expect(await migrator.revert()).toBeUndefined();
    expect([
      ...(await columns()),
      ...(await dataSource.query(`select proname from pg_proc where pronamespace = 'weir'::regnamespace`)),
    ]).toEqual([]);
    await migrator.run();
    expect(await columns()).toEqual(migrated);
  });

  test('a revert never takes accepted messages with it', async () => {
    const bus = await startBus({ databaseUrl: database.url });
    await (await bus.subscribe()).publish().expect(202);
    await bus.stop();
    for (const _later of NAMES.slice(1)) await migrator.revert();
    await expect(migrator.revert()).rejects.toThrow('would delete stored messages');
  });

  test('the entities have not drifted from them', async () => {
    await migrator.run();
    expect((await dataSource.driver.createSchemaBuilder().log()).upQueries).toEqual([]);
  });

  test('instances that start together apply each once', async () => {
    const applied = await Promise.all([migrator.run(), migrator.run(), migrator.run()]);
    expect(applied.flat()).toEqual(NAMES);
  });

  test('changed functions are installed, and unchanged ones left alone', async () => {
    const version = async () =>
      (await dataSource.query(`select xmin::text from pg_proc where oid = 'weir.publish'::regproc`))[0].xmin;
    await migrator.run();
    const installed = await version();
    await migrator.run();
    expect(await version()).toBe(installed);
    await new Migrator(dataSource, { ...busSchema, routines: `${busSchema.routines}\n` }).run();
    expect(await version()).not.toBe(installed);
  });

  test('weir migrate runs, shows and reverts; a newer schema is refused in one line', async () => {
    const weir = (...args) => runWeir(args, { DATABASE_URL: database.url, WEIR_ADMIN_KEY: 'k', PORT: '0' });
    expect(await weir('migrate')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Applied ${NAMES[1]}`),
    });
    expect((await weir('migrate', '--revert')).stdout).toBe(`Reverted ${NAMES.at(-1)}\n`);
    expect((await weir('migrate', '--show')).stdout).toBe(
      NAMES.map((name) => `[${name === NAMES.at(-1) ? ' ' : 'X'}] ${name}\n`).join(''),
    );

    await query(
      database.url,
      `insert into weir.migrations (timestamp, name) values (9999999999999, 'Future9999999999999')`,
    );
    expect(await weir('serve')).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/^weir: .*newer.*Future9999999999999\n$/),
    });
  });

  test('a default isolation level under which the bound would not hold is refused', async () => {
    await query(
      database.url,
      `alter database ${new URL(database.url).pathname.slice(1)} set default_transaction_isolation = serializable`,
    );
    await expect(startBus({ databaseUrl: database.url })).rejects.toThrow('read committed');
  });

  test('a publish commits durably even where the default is not to', async () => {
    const bus = await startBus({ databaseUrl: database.url });
    const { type } = await bus.subscribe();
    await bus.stop();
    const results = await dataSource.transaction(async (manager) => {
      await manager.query('set local synchronous_commit = off');
      await manager.query(
        `select weir.publish($1, 0, null, '{1}', array[gen_random_uuid()], '{10}', '{"{}"}', '{x}', null, null, null)`,
        [type],
      );
      return manager.query('show synchronous_commit');
    });
    expect(results).toEqual([{ synchronous_commit: 'on' }]);
  });
});
