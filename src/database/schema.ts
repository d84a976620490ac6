import type { MigrationInterface } from 'typeorm';

/** What the modules above keep in the database. */
export interface Schema {
  entities: (new () => object)[];
  migrations: (new () => MigrationInterface & { name: string })[];
  /** `create or replace function` statements. They hold no data, so they are replaced whole and not migrated. */
  routines: string;
}

export const SCHEMA = Symbol('SCHEMA');

/** The bus's own `DataSource`, apart from any that a host app has. */
export const DATA_SOURCE_NAME = 'weir';
