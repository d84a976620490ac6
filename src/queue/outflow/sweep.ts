import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import { PRIORITY_LANES } from '../lanes.js';
import { currentState, WAITING } from '../queue-state.js';
import { KEEP_IDLE_MS } from '../turns/idle-rows.js';
import { earliestDue } from './take.js';
import { SUSPECTS_LANE } from './trials.js';

export interface SweepOutcome {
  changed: boolean;
  /** There is more to do than one call handles. */
  more: boolean;
  idleGroups: boolean;
}

/** What is left for the sweeper in the queue whose rows are `sub`, `intake` and `state`. */
const chores = (now: string): string => `
  state.next_expiry <= ${now} or state.overdue or state.replacing is not null
  or state.next_idle_key <= ${now} - ${KEEP_IDLE_MS} or state.next_done <= ${now} - sub."retainMs"
  or state.takes_turns and (state.absorbed < intake.entered or state.scanned < intake.entered and ${WAITING} > 0)`;

/** weir.sweep_queue takes the delivery lock, and gives way if that stays taken. The others take no lock. */
export const sweepRoutines = `
-- The state with its earliest times as the tables have them, whatever it remembers.
create or replace function weir.with_true_times(sub weir.subscription, state weir.delivery_state)
returns weir.delivery_state language plpgsql stable as $$
begin
  state.next_expiry := (select expires_at from weir.lease where subscription = sub.id order by expires_at limit 1);
  state.next_trial := ${earliestDue("''", String(SUSPECTS_LANE), '0')};
  if state.takes_turns then
    state.next_turn := (
      select turn_at from weir.group_state where subscription = sub.id and turn_at >= 0 order by turn_at, ticket limit 1);
  else
    state.next_due := array(select ${earliestDue("''", 'l', '0')} from generate_series(1, ${PRIORITY_LANES}) l);
  end if;
  return state;
end $$;

create or replace function weir.has_wrong_times(sub weir.subscription, state weir.delivery_state) returns boolean
language plpgsql stable as $$
declare
  actual constant weir.delivery_state := weir.with_true_times(sub, state);
begin
  return exists (
    select from unnest(
      actual.next_due || array[actual.next_expiry, actual.next_trial, actual.next_turn],
      state.next_due || array[state.next_expiry, state.next_trial, state.next_turn]) t(time, remembered)
    where t.time < coalesce(remembered, t.time + 1));
end $$;

-- A thorough search also checks the remembered earliest times, so that one that is wrong cannot strand a message.
create or replace function weir.queues_to_sweep(p_thorough boolean) returns table (client text, "messageType" text)
language plpgsql stable ${INDEX_PLANS_ONLY} as $$
declare
  wall constant bigint := weir.now_ms();
begin
  return query
    select sub.client, sub."messageType" from weir.subscription sub,
      lateral (${currentState('intake', 'sub.id')}) intake, lateral (${currentState('delivery', 'sub.id')}) state
    where ${chores('wall + state.clock_offset')}
      or state.clock_at > wall + state.clock_offset + 100
      or state.next_idle_group <= wall + state.clock_offset - ${KEEP_IDLE_MS}
      or sub."maxAgeMs" is not null and ${WAITING} > 0
      or not state.takes_turns and state.cursors[${PRIORITY_LANES + 1}:] <> intake.heads[${PRIORITY_LANES + 1}:]
      or case when p_thorough and intake.entered > state.removed then weir.has_wrong_times(sub, state) end;
end $$;

create or replace function weir.sweep_queue(p_client text, p_type text, p_thorough boolean) returns json
language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  sub weir.subscription;
  intake weir.intake_state;
  before weir.delivery_state;
  state weir.delivery_state;
begin
  if not weir.lock_delivery(p_client, p_type, 100) then return null; end if;
  sub := weir.open_queue(p_client, p_type);
  if sub.id is null then return null; end if;
  intake := weir.read_intake(sub.id);
  before := weir.read_delivery(sub.id);
  state := weir.catch_up(sub, intake, case when p_thorough then weir.with_true_times(sub, before) else before end, 0);
  if state.takes_turns and state.scanned < state.absorbed then state := weir.scan_arrivals(sub, state); end if;
  if state.next_idle_key <= state.clock_at - ${KEEP_IDLE_MS} then state := weir.forget_idle_keys(state); end if;
  if state.next_done <= state.clock_at - sub."retainMs" then state := weir.forget_done(sub, state); end if;
  return json_build_object(
    'changed', weir.save_if_changed(before, state) > before.version,
    'more', (${chores('state.clock_at')}) is true,
    'idleGroups', (state.next_idle_group <= state.clock_at - ${KEEP_IDLE_MS}) is true);
end $$;

-- Which of these queues are gone, or hold messages and have changed since a claim reported their stamp.
create or replace function weir.changed_queues(p_subscriptions integer[], p_stamps bigint[]) returns integer[]
language plpgsql stable ${INDEX_PLANS_ONLY} as $$
begin
  return array(
    select w.id from unnest(p_subscriptions, p_stamps) w(id, stamp)
      left join lateral (${currentState('intake', 'w.id')}) intake on true
      left join lateral (${currentState('delivery', 'w.id')}) state on true
    where (w.stamp = intake.version + state.version or intake.entered = state.removed + state.dead) is not true);
end $$;`;
