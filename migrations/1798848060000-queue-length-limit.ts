import type { MigrationInterface, QueryRunner } from 'typeorm';

export class QueueLengthLimit1798848060000 implements MigrationInterface {
  readonly name = 'QueueLengthLimit1798848060000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      alter table weir.subscription
        add "restrictQueueLength" boolean not null default false,
        add "maxQueueLength" integer not null default 1000
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('alter table weir.subscription drop "restrictQueueLength", drop "maxQueueLength"');
  }
}
