import type { MigrationInterface, QueryRunner } from 'typeorm';

// These tables turn over completely many times a minute, so the default of vacuuming at 20% comes far too late.
const CHURNING =
  'autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false';
const QUEUED = 'autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 10000';

export class BaseSchema1798848000000 implements MigrationInterface {
  readonly name = 'BaseSchema1798848000000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      create table weir.client (
        "name" text constraint client_pkey primary key,
        "canSend" text[] not null,
        "rateLimit" jsonb,
        "createdAt" timestamptz not null default now()
      );

      create table weir.client_key (
        "id" uuid constraint client_key_pkey primary key,
        "client" text not null constraint client_key_client_fkey references weir.client on delete cascade,
        "hash" text not null constraint client_key_hash_key unique,
        "createdAt" timestamptz not null default now()
      );
      create index client_key_client_idx on weir.client_key ("client");

      create table weir.subscription (
        "id" serial constraint subscription_pkey primary key,
        "client" text not null constraint subscription_client_fkey references weir.client,
        "messageType" text not null,
        "onOverflow" text not null default 'reject',
        "maxConcurrency" integer,
        "rateLimit" jsonb,
        "leaseMs" integer not null default 30000,
        "maxAttempts" integer,
        "retryDelayMs" integer not null default 1000,
        "maxRetryDelayMs" integer not null default 600000,
        "webhook" jsonb,
        "paused" boolean not null default false,
        constraint subscription_name_key unique ("messageType", "client")
      );

      -- From here on, times are milliseconds since 1970 by the database's clock.
      create table weir.intake_state (
        subscription integer not null,
        version bigint not null default 0,
        entered bigint not null default 0,
        rejected bigint not null default 0,
        dropped bigint not null default 0,
        last_entered_at bigint not null default 0,
        heads bigint[] not null default array_fill(0::bigint, array[20]),
        primary key (subscription, version)
      ) with (${CHURNING});

      create table weir.delivery_state (
        subscription integer not null,
        version bigint not null default 0,
        removed bigint not null default 0,
        in_flight bigint not null default 0,
        dead bigint not null default 0,
        delivered bigint not null default 0,
        acknowledged bigint not null default 0,
        failed bigint not null default 0,
        cursors bigint[] not null default array_fill(0::bigint, array[20]),
        next_due bigint[] not null default array_fill(null::bigint, array[10]),
        next_expiry bigint,
        suspended_until bigint not null default 0,
        endpoint_failures integer not null default 0,
        drain_since bigint not null default 0,
        drain_count bigint not null default 0,
        rate_usage jsonb,
        rate_through bigint not null default 0,
        rate_takes jsonb not null default '[]',
        last_error text,
        primary key (subscription, version)
      ) with (${CHURNING});

      create table weir.message (
        position bigint not null,
        published_at bigint not null,
        id uuid not null,
        subscription integer not null,
        envelope text not null,
        body bytea not null,
        primary key (subscription, position)
      ) with (${QUEUED}, toast_tuple_target = 8160);
      -- Compressing a body takes longer than writing it, and happens under the intake lock.
      alter table weir.message alter body set storage external;

      create table weir.lease (
        id bigint not null,
        expires_at bigint not null,
        subscription integer not null,
        attempt integer not null,
        positions int8multirange not null
      ) with (${CHURNING});
      create index lease_id_idx on weir.lease (id);
      create index lease_expiry_idx on weir.lease (subscription, expires_at);

      create table weir.due (
        position bigint not null,
        due_at bigint not null,
        subscription integer not null,
        lane integer not null,
        attempts integer not null,
        primary key (subscription, position)
      ) with (${QUEUED});
      -- The predicate is always true. It keeps the planner from using this index for lookups by position.
      create index due_time_idx on weir.due (subscription, lane, due_at, position) where due_at is not null;

      create table weir.dead_letter (
        like weir.message including storage,
        died_at bigint not null,
        attempts integer not null,
        reason text not null,
        primary key (subscription, position)
      );

      create table weir.idempotency (
        key uuid primary key,
        fingerprint uuid not null,
        message_id uuid not null,
        accepted_at bigint not null,
        dropped text[]
      ) with (${QUEUED});
      create index idempotency_age_idx on weir.idempotency (accepted_at);

      create table weir.deleted_subscription (subscription integer primary key);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      drop table weir.deleted_subscription, weir.idempotency, weir.dead_letter, weir.due, weir.lease, weir.message,
        weir.delivery_state, weir.intake_state, weir.subscription, weir.client_key, weir.client cascade
    `);
  }
}
