import { createHash } from 'node:crypto';
import { type DataSource, MigrationExecutor, type QueryRunner } from 'typeorm';
import type { Schema } from './schema.js';

export interface MigrationState {
  name: string;
  applied: boolean;
}

export class Migrator {
  constructor(
    private readonly dataSource: DataSource,
    private readonly schema: Schema,
  ) {}

  /** Returns the names of the migrations that it applied. */
  run(): Promise<string[]> {
    return this.exclusively(async (executor, runner) => {
      const applied = await executor.executePendingMigrations();
      await this.installRoutines(runner);
      return applied.map(({ name }) => name);
    });
  }

  /** Undoes the latest migration, unless that would take messages with it. Returns its name. */
  revert(): Promise<string | undefined> {
    return this.exclusively(async (executor, runner) => {
      const [latest, ...earlier] = await executor.getExecutedMigrations();
      if (latest && earlier.length === 0) {
        const stored: unknown[] = await runner.query(
          'select from weir.message union all select from weir.dead_letter limit 1',
        );
        if (stored.length > 0)
          throw new Error(
            `Reverting ${latest.name} would delete stored messages. Drain or purge the queues first`,
          );
      }
      await this.dropRoutines(runner);
      await executor.undoLastMigration();
      return latest?.name;
    });
  }

  show(): Promise<MigrationState[]> {
    return this.exclusively(async (executor) => {
      const applied = new Set((await executor.getExecutedMigrations()).map(({ name }) => name));
      return this.schema.migrations.map(({ name }) => ({ name, applied: applied.has(name) }));
    });
  }

  /** One transaction under one lock: safe when instances start together, and through a transaction pooler. */
  private exclusively<T>(work: (executor: MigrationExecutor, runner: QueryRunner) => Promise<T>): Promise<T> {
    return this.dataSource.transaction(async (manager) => {
      const runner = manager.queryRunner as QueryRunner;
      // An instance that freezes here must not keep the others from starting, or the tables locked.
      await runner.query(`set local idle_in_transaction_session_timeout = '10s'`);
      await runner.query(`select pg_advisory_xact_lock(hashtextextended('weir:/migrate', 0))`);
      // Even `if not exists` needs the right to create schemas, which a role that was given one may lack.
      const schemas: unknown[] = await runner.query(`select from pg_namespace where nspname = 'weir'`);
      if (schemas.length === 0) await runner.createSchema('weir', true);
      const executor = new MigrationExecutor(this.dataSource, runner);
      const known = new Set(this.schema.migrations.map(({ name }) => name));
      const unknown = (await executor.getExecutedMigrations()).find(({ name }) => !known.has(name));
      if (unknown)
        throw new Error(
          `The database's schema is newer than this version of Weir: it has the migration ${unknown.name}`,
        );
      return work(executor, runner);
    });
  }

  private async installRoutines(runner: QueryRunner): Promise<void> {
    const checksum = createHash('sha256').update(this.schema.routines).digest('hex');
    const current: unknown[] = await runner.query(
      `select where obj_description(to_regprocedure('weir.now_ms()'), 'pg_proc') = $1`,
      [checksum],
    );
    if (current.length > 0) return;
    await runner.query(`${this.schema.routines} comment on function weir.now_ms is '${checksum}'`);
  }

  private async dropRoutines(runner: QueryRunner): Promise<void> {
    const names = [...this.schema.routines.matchAll(/create or replace function (weir\.\w+)/g)].map(
      (match) => match[1],
    );
    await runner.query(`drop function if exists ${names.join(', ')}`);
  }
}
