import type { MigrationInterface, QueryRunner } from 'typeorm';

const CHURNING =
  'autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false';

/** src/queue/schema.sql explains every column. */
export class Outbox1798930000000 implements MigrationInterface {
  readonly name = 'Outbox1798930000000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      create table weir.ticket (id uuid primary key, place bigint) with (${CHURNING});
      create sequence weir.commit_order;
      create table weir.outbox (
        xid xid8 not null, message_type text not null, ticket uuid not null, number integer not null,
        id uuid not null, lane integer not null, delay_ms bigint, key uuid, subscriptions integer[] not null,
        envelope text not null, body bytea not null,
        primary key (xid, message_type, ticket, number)
      ) with (${CHURNING});
      create table weir.outbox_state (
        message_type text not null, version bigint not null, admissions bigint not null,
        xids xid8[] not null, top_xids xid8[] not null,
        primary key (message_type, version)
      ) with (${CHURNING});
      alter table weir.intake_state add reserved bigint not null default 0;
      alter table weir.group_intake add reserved bigint not null default 0;
      alter table weir.idempotency add held_by xid8, add later_fingerprints uuid[], add later_ids uuid[];
      -- Digests do not compress, and a run of up to 250 keys stays in its row.
      alter table weir.idempotency alter later_fingerprints set storage external, alter later_ids set storage external,
        set (toast_tuple_target = 8160);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('lock weir.ticket, weir.outbox');
    const waiting = (await runner.query(
      'select from weir.outbox o join weir.ticket t on t.id = o.ticket limit 1',
    )) as unknown[];
    if (waiting.length > 0)
      throw new Error(
        `Committed messages have not reached their queues. Run Weir once before reverting ${this.name}`,
      );
    await runner.query(`
      delete from weir.idempotency where held_by is not null;
      alter table weir.idempotency drop held_by, drop later_fingerprints, drop later_ids, reset (toast_tuple_target);
      alter table weir.group_intake drop reserved;
      alter table weir.intake_state drop reserved;
      drop table weir.outbox_state, weir.outbox, weir.ticket;
      drop sequence weir.commit_order;
    `);
  }
}
