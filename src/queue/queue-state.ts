import { INDEX_PLANS_ONLY } from '../database/sql/planner.js';
import { WEBHOOK_CONCURRENCY } from '../protocol/settings.js';
import { earliestOf, PRIORITY_LANES } from './lanes.js';

const LOCK_WAIT_MS = 2000;

/** Every column of each state table, in the table's order. */
const COLUMNS = {
  intake: 'subscription, version, entered, rejected, dropped, last_entered_at, heads, reserved',
  delivery: `subscription, version, removed, in_flight, dead, delivered, acknowledged, failed, cursors, next_due,
    next_expiry, suspended_until, endpoint_failures, drain_since, drain_count, last_error,
    clock_at, clock_offset, replaced, aged_out, fronts, retries_had_turn, last_expired_at, next_trial,
    trial, age_cursors, overdue, next_done, takes_turns, ungrouped, absorbed, scanned, group_saves, next_turn,
    next_idle_group, next_idle_key, held_groups, held_keys, rate_usage, next_permit_at, replacing`,
};

type Side = keyof typeof COLUMNS;

/** A query for one subscription's state. */
export const currentState = (name: Side, subscription: string): string =>
  `select * from weir.${name}_state where subscription = ${subscription} order by version desc limit 1`;

/** The time by a queue's own clock, for a reader that does not hold the delivery lock. */
export const queueNow = (state: string): string =>
  `greatest(weir.now_ms() + ${state}.clock_offset, ${state}.clock_at)`;

/** How many of a queue's messages are neither in flight nor dead. */
export const WAITING = 'intake.entered - state.removed - state.in_flight - state.dead';

/**
 * Each save raises the version in the row's key, and each read takes the highest. A fixed key would leave a
 * chain of old rows that every read has to walk for as long as some backup or report holds an old snapshot.
 */
const versioned = (name: Side): string => `
create or replace function weir.read_${name}(p_subscription integer) returns weir.${name}_state
language plpgsql stable as $$
declare
  state weir.${name}_state;
begin
  ${currentState(name, 'p_subscription')} into state;
  return state;
end $$;

-- A hot path assigns the result, because \`perform\` would start a query.
create or replace function weir.write_${name}(state weir.${name}_state) returns bigint language plpgsql as $$
begin
  state.version := state.version + 1;
  update weir.${name}_state set (${COLUMNS[name]}) = row((state).*)
  where subscription = state.subscription and version = state.version - 1;
  if not found then raise 'The ${name} state of subscription % was saved from a stale copy', state.subscription; end if;
  return state.version;
end $$;`;

/** Locks are always taken in this order: the type's intake lock, then delivery locks of that type's subscriptions. */
export const queueStateRoutines = `
${versioned('intake')}
${versioned('delivery')}

-- Either lock also makes its transaction's commit synchronous.
create or replace function weir.lock_intake(p_type text, p_wait_ms integer) returns boolean language sql as $$
  select weir.lock(p_type, p_wait_ms) and weir.make_durable()
$$;

create or replace function weir.lock_delivery(p_client text, p_type text, p_wait_ms integer) returns boolean
language sql as $$
  select weir.lock(p_client || '/' || p_type, p_wait_ms) and weir.make_durable()
$$;

-- Takes the delivery lock, then reads the subscription. Its id is null if there is none.
create or replace function weir.open_queue(p_client text, p_type text) returns weir.subscription
language plpgsql as $$
declare
  sub weir.subscription;
begin
  if not weir.lock_delivery(p_client, p_type, ${LOCK_WAIT_MS}) then raise lock_not_available; end if;
  select * into sub from weir.subscription where "messageType" = p_type and client = p_client;
  return sub;
end $$;

-- The same under both locks, for a change that senders and receivers must both see at once.
create or replace function weir.open_both_sides(p_client text, p_type text) returns weir.subscription
language plpgsql ${INDEX_PLANS_ONLY} as $$
begin
  if not weir.lock_intake(p_type, ${LOCK_WAIT_MS}) then raise lock_not_available; end if;
  if not (weir.admit_ended(p_type, ${LOCK_WAIT_MS})).finished then raise lock_not_available; end if;
  return weir.open_queue(p_client, p_type);
end $$;

create or replace function weir.open_settings(p_client text, p_type text) returns integer language sql as $$
  select (weir.open_both_sides(p_client, p_type)).id
$$;

-- Sets clock_at to the present. When the database's clock steps back, the offset grows by as much, so that leases,
-- retries and rates do not stand still until that clock has caught up.
create or replace function weir.set_clock(state weir.delivery_state) returns weir.delivery_state language plpgsql as $$
declare
  wall constant bigint := weir.now_ms();
begin
  state.clock_offset := greatest(state.clock_offset, state.clock_at - wall);
  state.clock_at := wall + state.clock_offset;
  return state;
end $$;

-- Returns the state's version. The passing of time alone is not worth a write.
create or replace function weir.save_if_changed(before weir.delivery_state, state weir.delivery_state) returns bigint
language plpgsql as $$
begin
  before.clock_at := state.clock_at;
  return case when state is distinct from before then weir.write_delivery(state) else state.version end;
end $$;

create or replace function weir.max_in_flight(sub weir.subscription) returns integer language sql immutable as $$
  select coalesce(sub."maxConcurrency", case when sub.webhook is null then ${2 ** 31 - 1} else ${WEBHOOK_CONCURRENCY} end)
$$;

-- When the queue next has something to deliver, its own limits aside; null if it waits for nothing.
create or replace function weir.ready_at(intake weir.intake_state, state weir.delivery_state) returns bigint
language plpgsql immutable as $$
begin
  return case when ${WAITING} > 0 then least(
    case when state.trial is null then state.next_trial end,
    case
      when state.overdue or state.replacing is not null then 0
      when state.takes_turns then case when state.absorbed < intake.entered then 0 else state.next_turn end
      when state.cursors[:${PRIORITY_LANES}] <> intake.heads[:${PRIORITY_LANES}] then 0
      else ${earliestOf('state.next_due')}
    end) end;
end $$;`;
