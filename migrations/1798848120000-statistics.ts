import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Statistics1798848120000 implements MigrationInterface {
  readonly name = 'Statistics1798848120000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      -- A sample holds until the next one. There is no foreign key: checking it would lock the subscription's row.
      create table weir.queue_sample (
        at bigint not null,
        stamp bigint not null,
        length bigint not null,
        in_flight bigint not null,
        dead bigint not null,
        oldest_published_at bigint,
        accepted bigint not null,
        rejected bigint not null,
        dropped bigint not null,
        delivered bigint not null,
        acknowledged bigint not null,
        failed bigint not null,
        subscription integer not null,
        primary key (subscription, at)
      );

      create table weir.sender_sample (
        at bigint not null,
        messages bigint not null,
        step_ms integer not null,
        message_type text collate "C" not null,
        sender text collate "C" not null,
        outcome text collate "C" not null,
        primary key (step_ms, at, message_type, sender, outcome)
      );

      create table weir.sampler (sampled_at bigint not null, tidied_at bigint not null);
      insert into weir.sampler values (0, 0);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('drop table weir.sampler, weir.sender_sample, weir.queue_sample');
  }
}
