import { LIMITS } from '../../protocol/limits.js';
import { change } from './change.js';
import { SUSPECTS_LANE } from './trials.js';

/** What becomes of messages that were not acknowledged. Their lease is removed already. Lock: delivery. */
export const endLeaseRoutines = `
create or replace function weir.backoff_ms(sub weir.subscription, p_failures integer) returns bigint
language sql immutable as $$
  select least(sub."maxRetryDelayMs", sub."retryDelayMs"::bigint << least(p_failures - 1, 31))
$$;

-- The messages die, or become due as "next" says. Those that are replaced or too old by now then go at once.
create or replace function weir.end_lease(
  sub weir.subscription, state weir.delivery_state, lease weir.lease, next weir.due, p_spread_ms bigint,
  p_dies boolean, p_hold_group_until bigint
) returns weir.delivery_state language plpgsql as $$
declare
  keys constant bytea[] := case when sub."keepLatest" then weir.order_keys_at(sub, lease.positions) end;
begin
  if lease.positions @> state.trial then state.trial := null; end if;
  state := case when p_dies then weir.bury(sub, state, lease, next.last_error)
    else weir.make_due(sub, state, lease.positions, next, p_spread_ms, ${change({ held_until: 'p_hold_group_until', in_flight: '-1' })}) end;
  if cardinality(keys) > 0 then state := weir.replace_older(sub, state, keys); end if;
  if sub."maxAgeMs" is not null and next.attempts = 0 then state := weir.remove_aged(sub, state, lease.positions); end if;
  return state;
end $$;

create or replace function weir.fail_attempt(
  sub weir.subscription, state weir.delivery_state, lease weir.lease, next weir.due, p_spread_ms bigint, p_dies boolean
) returns weir.delivery_state language plpgsql as $$
begin
  state.failed := state.failed + weir.count_positions(lease.positions);
  state.last_error := next.last_error;
  return weir.end_lease(sub, state, lease, next, p_spread_ms, p_dies, null);
end $$;

-- The receiver reported a failure. A null delay means the subscription's backoff, with jitter.
create or replace function weir.nack(
  sub weir.subscription, state weir.delivery_state, lease weir.lease, p_delay_ms bigint, p_reason text, p_dead boolean
) returns weir.delivery_state language plpgsql as $$
declare
  delay constant bigint := coalesce(p_delay_ms, weir.backoff_ms(sub, lease.attempt));
  next weir.due;
begin
  next.due_at := state.clock_at + delay;
  next.attempts := lease.attempt;
  next.last_error := p_reason;
  return weir.fail_attempt(sub, state, lease, next,
    case when p_delay_ms is null then least(delay / 4, sub."maxRetryDelayMs" - delay) else 0 end,
    p_dead or lease.attempt >= sub."maxAttempts");
end $$;

-- The receiver handed the messages back, so no attempt is spent. p_hold says what waits for p_delay_ms.
create or replace function weir.release(
  sub weir.subscription, state weir.delivery_state, lease weir.lease, p_delay_ms bigint, p_hold text
) returns weir.delivery_state language plpgsql as $$
declare
  holds_group constant boolean := p_hold = 'group' and sub.groups is not null;
  holds_others constant boolean := (holds_group or p_hold = 'subscription') is true;
  until constant bigint := state.clock_at + case when holds_others and p_delay_ms > ${LIMITS.holdMs} then ${LIMITS.holdMs} else p_delay_ms end;
  next weir.due;
begin
  if p_hold = 'subscription' then state.suspended_until := greatest(state.suspended_until, until); end if;
  next.attempts := lease.attempt - 1;
  next.suspicion := lease.suspicion;
  next.last_error := lease.last_error;
  next.deferred := p_delay_ms is not null;
  if lease.positions @> state.trial then next.lane := ${SUSPECTS_LANE}; end if;
  -- With order or groups, messages go by due time, so the earlier time keeps their place.
  next.due_at := case
    when until is not null and not holds_others then until
    when state.takes_turns then coalesce(lease.due_at, state.clock_at)
    else state.clock_at
  end;
  return weir.end_lease(sub, state, lease, next, 0, false, case when holds_group then until end);
end $$;`;
