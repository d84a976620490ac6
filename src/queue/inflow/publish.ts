import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import { WAKE_CHANNEL } from '../../database/wake-ups.js';
import { currentState, queueNow } from '../queue-state.js';
import { ADMIT_STEP_MS, currentOutbox } from './reserve.js';

/** With this many messages ahead in a lane, its receivers are busy or held back, and not waiting for news. */
const DEEP_BACKLOG = 100;

/** A `weir.target` for the subscription `s`, whose states are `i` and `d`. */
export const targetOf = (chosen: string): string => `
  row(s.client, s."onOverflow" = 'drop', case when s."restrictQueueLength" then s."maxQueueLength" end,
    -- Receivers may remove more meanwhile, which can only make this length too high, never too low.
    i.entered + i.reserved - d.removed,
    s."orderBy", s.groups, ${queueNow('d')}, d.drain_count, ${queueNow('d')} - d.drain_since, ${chosen}, 0, 0)::weir.target`;

/** The subscriptions, `s`, of a type that has no filters. Such a publish reads no routes. */
const ALL_OF_THE_TYPE = `(select * from weir.subscription where "messageType" = p_type order by client) s`;

const ROUTED = `(
    (select client, null::integer[] as chosen from weir.route
     where message_type = p_type and selector_key = '' and value_key = '' order by client)
    union all select * from weir.match_filters(p_type, p_envelopes)) r,
  lateral (select * from weir.subscription where "messageType" = p_type and client = r.client limit 1) s`;

/** Fills weir.publish's `targets` and `intakes`, and notes whether everything fits. */
const gatherTargets = (chosen: string, subscriptions: string): string => `
  for queue in
    select ${targetOf(chosen)} as target, i::weir.intake_state as intake, s."keepLatest" as replaces, d.takes_turns,
      i.heads[p_lanes[1]] - d.cursors[p_lanes[1]] < ${DEEP_BACKLOG} as awaited
    from ${subscriptions}, lateral (${currentState('intake', 's.id')}) i, lateral (${currentState('delivery', 's.id')}) d
  loop
    target := queue.target;
    targets := targets || target;
    intakes := intakes || queue.intake;
    copies := copies + cardinality(target.chosen);
    replaces := replaces or queue.replaces;
    awaited := awaited or queue.awaited or queue.takes_turns;
    all_wanted := all_wanted or cardinality(target.chosen) = cardinality(p_ids);
    if target.length + cardinality(target.chosen) > target.bound then all_fit := false; end if;
    if queue.takes_turns and parsed is null then parsed := array(select weir.parse_envelope(unnest(p_envelopes))); end if;
    if all_fit and target.groups is not null then
      all_fit := not exists (
        select from weir.bounded_groups((queue.intake).subscription, target.groups, parsed, target.chosen)
        where length + incoming > bound);
    end if;
  end loop;`;

/**
 * Decides and stores the requests of one type, in order. p_sizes has an element for each request, and the arrays after
 * it one for each message. p_optional marks those that may have no subscriber; it, p_delays, p_keys and p_fingerprints
 * are null when no message has one. Returns null if the lock was not to be had, or admitting is not finished.
 *
 * p_runs names the runs that any of the keys belong to. If the keys are just those runs, each from its start,
 * p_run_sizes takes the place of p_keys.
 *
 * With p_tickets, a `Ticket` for each request, the messages go to the outbox. A write that would store more than
 * p_max_copies rows does nothing, and returns only `tooHeavy`.
 *
 * Lock: intake, and no other, so no sender ever holds up a receiver.
 */
export const publishRoutine = `
create or replace function weir.numbers_to(p_last integer) returns integer[] language plpgsql immutable as $$
begin
  return array(select generate_series(1, p_last));
end $$;

create or replace function weir.publish(
  p_type text, p_wait_ms integer, p_notification text, p_sizes integer[], p_optional boolean[],
  p_ids uuid[], p_lanes integer[], p_envelopes text[], p_bodies bytea[],
  p_delays bigint[], p_keys uuid[], p_fingerprints uuid[], p_runs uuid[], p_run_sizes integer[],
  p_max_copies bigint, p_tickets jsonb
) returns json language plpgsql ${INDEX_PLANS_ONLY} set lock_timeout = 100 as $$
declare
  everything integer[];
  now bigint;
  queue record;
  target weir.target;
  targets weir.target[] := '{}';
  intakes weir.intake_state[];
  parsed jsonb[];
  filtered boolean;
  has_outbox boolean;
  receivers text[];
  -- Each message has a queue that wants it, every queue and group has room, and no key is a repeat.
  all_wanted boolean := false;
  all_fit boolean := true;
  judged record;
  verdicts json[] := '{}';
  stored boolean := false;
  awaited boolean := false;
  replaces boolean := false;
  notifies boolean;
  copies bigint := 0;
  admission record;
  outbox weir.outbox_state;
  version bigint;
begin
  if not weir.lock_intake(p_type, p_wait_ms) then return null; end if;
  select exists (select from weir.route where message_type = p_type and selector_key > ''),
    (select cardinality(xids) > 0 from (${currentOutbox('p_type')}) o)
  into filtered, has_outbox;
  if has_outbox or p_tickets is not null then
    admission := weir.admit_ended(p_type, ${ADMIT_STEP_MS});
    if not admission.finished then return null; end if;
    outbox := admission.state;
    if p_tickets @? '$[*].abandoned[*]' then
      perform weir.drop_abandoned(outbox, array(
        select (id #>> '{}')::uuid from jsonb_path_query(p_tickets, '$[*].abandoned[*]') id));
    end if;
  end if;
  everything := case when cardinality(p_ids) = 1 then '{1}' else weir.numbers_to(cardinality(p_ids)) end;

  if filtered then
    ${gatherTargets('coalesce(r.chosen, everything)', ROUTED)}
  else
    ${gatherTargets('everything', ALL_OF_THE_TYPE)}
  end if;
  if copies > p_max_copies then return '{"tooHeavy": true}'; end if;
  now := weir.now_ms();

  -- Nearly always all of that holds, and then there is nothing to decide.
  all_fit := all_fit and all_wanted and p_tickets is null;
  if p_run_sizes is not null then
    if all_fit then all_fit := weir.remember_runs(p_runs, p_run_sizes, p_fingerprints, p_ids, now); end if;
    if not all_fit then p_keys := weir.keys_of_runs(p_runs, p_run_sizes); end if;
  end if;
  if p_keys is not null and p_runs is not null then perform weir.unpack_runs(p_runs); end if;
  if all_fit and p_keys is not null then
    all_fit := not exists (select from weir.idempotency where key = any(p_keys))
      and not exists (select from unnest(p_keys) key group by key having count(key) > 1);
    if all_fit then perform weir.remember_keys(p_keys, p_fingerprints, p_ids, now, null, null); end if;
  end if;
  if not all_fit then
    judged := weir.judge(
      p_sizes, p_optional, p_ids, p_keys, p_fingerprints, p_tickets, parsed, now, filtered, intakes, targets);
    targets := judged.targets;
    verdicts := judged.verdicts;
  end if;
  if p_tickets is not null then
    perform weir.reserve(
      p_type, outbox, targets, intakes, p_tickets, judged.accepted, judged.accepted_requests,
      p_ids, p_lanes, p_envelopes, p_bodies, p_delays, p_keys, parsed);
    return json_build_object('admissions', coalesce(outbox.admissions, 0), 'replaces', replaces, 'verdicts', verdicts);
  end if;

  for q in 1..cardinality(targets) loop
    target := targets[q];
    continue when cardinality(target.chosen) + target.rejected + target.dropped = 0;
    stored := stored or cardinality(target.chosen) > 0;
    version := weir.enqueue(target, intakes[q], now, p_ids, p_lanes, p_envelopes, p_bodies, p_delays, parsed, null, null);
  end loop;

  if not stored and p_keys is not null then perform weir.await_standby(); end if;
  -- Transactions that notify commit one at a time, and each would wait for the standby in its turn.
  notifies := stored and awaited and not filtered and p_notification is not null
    and current_setting('synchronous_standby_names') = '';
  if notifies then perform pg_notify('${WAKE_CHANNEL}', p_notification); end if;
  if filtered then receivers := array(select client from unnest(targets)); end if;
  return json_build_object(
    'stored', stored, 'awaited', awaited, 'notified', notifies, 'replaces', stored and replaces, 'verdicts', verdicts,
    'copies', copies, 'receivers', receivers);
end $$;`;
