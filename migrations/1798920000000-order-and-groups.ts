import type { MigrationInterface, QueryRunner } from 'typeorm';

// These tables turn over completely many times a minute, so the default of vacuuming at 20% comes far too late.
const CHURNING =
  'autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false';
const QUEUED = 'autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 10000';
// At its default pace, vacuum falls behind a busy queue, whose table then grows for as long as the load lasts.
const VACUUM_PACE = 'autovacuum_vacuum_cost_limit';

const zeros = (length: number): string => `bigint[] not null default array_fill(0::bigint, array[${length}])`;
const COUNT = 'bigint not null default 0';

const MESSAGE_COLUMNS = {
  serial: 'bigint',
  first_serial: 'bigint',
  ready_at: 'bigint',
  group_key: 'bytea',
  order_key: 'bytea',
};

/** src/queue/schema.sql explains every column. */
const NEW_COLUMNS = {
  message: MESSAGE_COLUMNS,
  dead_letter: MESSAGE_COLUMNS,
  due: {
    body_bytes: 'integer not null default 0',
    envelope_bytes: 'integer not null default 0',
    suspicion: 'integer not null default 0',
    deferred: 'boolean not null default false',
    group_key: `bytea not null default ''`,
    last_error: 'text',
    postponed: 'boolean not null default false',
  },
  lease: {
    lease_ms: 'integer not null default 30000',
    suspicion: 'integer not null default 0',
    due_at: 'bigint',
    last_error: 'text',
  },
  delivery_state: {
    clock_at: COUNT,
    clock_offset: COUNT,
    replaced: COUNT,
    aged_out: COUNT,
    fronts: zeros(20),
    retries_had_turn: 'boolean not null default false',
    last_expired_at: 'bigint',
    next_trial: 'bigint',
    trial: 'bigint',
    age_cursors: 'bigint[]',
    overdue: 'boolean not null default false',
    next_done: 'bigint',
    takes_turns: 'boolean not null default false',
    ungrouped: 'bigint[]',
    absorbed: COUNT,
    scanned: COUNT,
    group_saves: COUNT,
    next_turn: 'bigint',
    next_idle_group: 'bigint',
    next_idle_key: 'bigint',
    held_groups: COUNT,
    held_keys: COUNT,
    rate_usage: 'bigint[]',
    next_permit_at: 'bigint',
    replacing: 'bytea[]',
  },
  deleted_subscription: { step: 'integer not null default 1', reached: 'text' },
};

/** A rate's state was the limiter's usage, and notes of the claims since. It becomes [end, count] or [time, debt]. */
const CARRY_RATE_USAGE = `
  update weir.delivery_state d set rate_usage = (
    with spent as (
      select "startedAt" as started_at, at, count, owed from jsonb_to_record(old_usage) u(at bigint, "startedAt" bigint, count bigint, owed bigint)
      where at is not null
      union all select at, at, count, count * rate.interval_ms from jsonb_to_recordset(rate_takes) t(at bigint, count bigint)
    ), marked as (select *, max(at) over () as latest from spent)
    select case when rate.is_window then array[min(started_at) + rate.interval_ms, sum(count)::bigint]
      else array[max(at), greatest(0, sum(owed) - (max(at) - min(at))::numeric * rate.allowed, max(owed) filter (where at = latest))::bigint] end
    from marked where not rate.is_window or started_at + rate.interval_ms > latest having count(*) > 0)
  from (
    select id, coalesce("rateLimit"->>'algorithm', 'fixed-window') = 'fixed-window' as is_window,
      ("rateLimit"->'limit')::bigint as allowed, coalesce(("rateLimit"->'intervalMs')::bigint, 1000) as interval_ms
    from weir.subscription where "rateLimit" is not null) rate
  where rate.id = d.subscription`;

function alterTables(action: (name: string, type: string) => string): string {
  return Object.entries(NEW_COLUMNS)
    .map(([table, columns]) => {
      const actions = Object.entries(columns).map(([name, type]) => action(name, type));
      return `alter table weir.${table} ${actions.join(', ')};`;
    })
    .join('\n');
}

export class OrderAndGroups1798920000000 implements MigrationInterface {
  readonly name = 'OrderAndGroups1798920000000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      drop index weir.due_time_idx;
      alter table weir.delivery_state rename rate_usage to old_usage;
      ${alterTables((name, type) => `add ${name} ${type}`)}
      ${CARRY_RATE_USAGE};
      alter table weir.delivery_state drop old_usage, drop rate_through, drop rate_takes;

      update weir.due d set body_bytes = octet_length(m.body), envelope_bytes = octet_length(m.envelope)
      from weir.message m where (m.subscription, m.position) = (d.subscription, d.position);
      update weir.message m set ready_at = d.due_at
      from weir.due d where (m.subscription, m.position) = (d.subscription, d.position) and d.attempts = 0;

      create index due_time_idx on weir.due (subscription, group_key, lane, due_at, position) where due_at is not null;
      create index message_id_idx on weir.message (id);
      create index message_age_idx on weir.message (subscription, ready_at, position) where ready_at is not null;
      create index message_group_idx on weir.message (subscription, group_key, (position + 0)) where group_key is not null;
      create index message_order_idx on weir.message (subscription, order_key, serial) where order_key is not null;
      create index dead_letter_id_idx on weir.dead_letter (id);
      create index dead_letter_order_idx on weir.dead_letter (subscription, order_key, serial) where order_key is not null;

      create table weir.route (
        message_type text not null,
        selector_key bytea not null,
        value_key bytea not null,
        client text not null,
        selector text,
        primary key (message_type, selector_key, value_key, client)
      );
      insert into weir.route select "messageType", '', '', client from weir.subscription;

      create table weir.order_state (
        subscription integer not null,
        key bytea not null,
        from_serial bigint not null,
        idle_at bigint,
        primary key (subscription, key, from_serial)
      ) with (${CHURNING});
      create index order_state_idle_idx on weir.order_state (subscription, idle_at) where idle_at is not null;

      create table weir.group_intake (
        subscription integer not null,
        key bytea not null,
        version ${COUNT},
        entered ${COUNT},
        heads ${zeros(20)},
        name text not null,
        limits jsonb,
        primary key (subscription, key, version)
      ) with (${CHURNING});
      create index group_intake_arrival_idx on weir.group_intake (subscription, (version + 0)) where version > 0;

      create table weir.group_state (
        subscription integer not null,
        key bytea not null,
        version bigint not null,
        entered bigint not null,
        removed bigint not null,
        in_flight bigint not null,
        dead bigint not null,
        heads bigint[] not null,
        cursors bigint[] not null,
        next_due bigint[] not null,
        limits jsonb,
        held_until bigint,
        rate_setting jsonb,
        rate_usage bigint[],
        next_permit_at bigint,
        rate_rests_at bigint,
        blocked_by text,
        turn_at bigint,
        ticket bigint,
        idle_at bigint,
        primary key (subscription, key, version)
      ) with (${CHURNING});
      create index group_state_turn_idx on weir.group_state (subscription, turn_at, ticket) where turn_at is not null;
      create index group_state_idle_idx on weir.group_state (subscription, idle_at) where idle_at is not null;

      create table weir.done (
        done_at bigint not null,
        position bigint not null,
        published_at bigint not null,
        serial bigint not null,
        id uuid not null,
        subscription integer not null,
        attempts integer not null,
        last_error text,
        envelope text not null,
        body bytea not null,
        primary key (subscription, done_at, position)
      ) with (${QUEUED}, toast_tuple_target = 8160);
      alter table weir.done alter body set storage external;
      alter table weir.message set (${VACUUM_PACE} = 2000);
      alter table weir.done set (${VACUUM_PACE} = 2000);
      create index done_id_idx on weir.done (id);
      create index done_order_idx on weir.done (subscription, published_at, serial) where published_at is not null;

      create type weir.change as (
        group_key bytea, order_key bytea, serial bigint, lane integer, due_at bigint, held_until bigint,
        in_flight bigint, dead bigint, removed bigint);
      create type weir.taking as (
        lease bigint, lease_ms integer, room bigint, bytes_left bigint, taken bigint, retries bigint, bytes bigint,
        out_of_bytes boolean);
      create type weir.target as (
        client text, drops boolean, bound integer, length bigint, order_by text, groups jsonb, now bigint,
        drained bigint, drained_ms bigint, chosen integer[], rejected bigint, dropped bigint);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    const inUse = (await runner.query(`
      select from weir.delivery_state where takes_turns union all select from weir.done limit 1`)) as unknown[];
    if (inUse.length > 0)
      throw new Error(
        `Turn off orderBy, groups and retainMs on every subscription before reverting ${this.name}`,
      );
    await runner.query(`
      drop type weir.target, weir.taking, weir.change;
      drop table weir.done, weir.group_state, weir.group_intake, weir.order_state, weir.route;
      drop index weir.message_id_idx, weir.dead_letter_id_idx;
      alter table weir.message reset (${VACUUM_PACE});
      update weir.due set lane = (position / 100000000000000 - 1) % 10 + 1 where lane = 0;
      ${alterTables((name) => `drop ${name}`)}
      -- Release 0.1.0 writes this table's columns by position, so last_error must come last again.
      alter table weir.delivery_state rename last_error to old_error;
      alter table weir.delivery_state
        add rate_usage jsonb, add rate_through ${COUNT}, add rate_takes jsonb not null default '[]', add last_error text;
      update weir.delivery_state set last_error = old_error;
      alter table weir.delivery_state drop old_error;
      create index due_time_idx on weir.due (subscription, lane, due_at, position) where due_at is not null;
    `);
  }
}
