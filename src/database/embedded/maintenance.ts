import type { PGlite } from '@electric-sql/pglite';

// VACUUM reads every index of a table whole, so a table is due only once a share of it has changed: the cost
// for each changed row is then the same whatever the backlog. The catalogs and TOAST tables count too.
const choresDue = `
  SELECT chore FROM (
    SELECT oid::regclass AS name, relkind, greatest(reltuples, 0) AS row_count, age(relfrozenxid) AS age,
           pg_stat_get_dead_tuples(oid) AS dead, pg_stat_get_mod_since_analyze(oid) AS changed
    FROM pg_class WHERE relkind IN ('r', 't', 'm')
  ) tables, LATERAL (VALUES
    ('VACUUM (FREEZE, PROCESS_TOAST false) ' || name, age > 100000000),
    ('VACUUM (PROCESS_TOAST false) ' || name, dead > 1000 + row_count / 20),
    ('ANALYZE ' || name, changed > 1000 + row_count / 5 AND relkind <> 't' AND name <> 'pg_statistic'::regclass)
  ) chores (chore, due)
  WHERE due
  UNION ALL
  SELECT 'CHECKPOINT' FROM pg_control_checkpoint() WHERE pg_current_wal_insert_lsn() - redo_lsn > 48 * 1024 * 1024`;

/** Does the work of autovacuum and the checkpointer, which PGlite lacks. Needs an idle session. */
export async function maintain(engine: PGlite): Promise<void> {
  // PostgreSQL otherwise holds back the latest counts of changed rows.
  await engine.exec('SELECT pg_stat_force_next_flush()');
  const { rows } = await engine.query<{ chore: string }>(choresDue);
  for (const { chore } of rows) await engine.exec(chore);
}
