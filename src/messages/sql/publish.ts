import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import { WAKE_CHANNEL } from '../../database/wake-ups.js';
import { LANE_SPAN } from '../../subscriptions/sql/lanes.js';

/** With this many messages ahead in a lane, its receivers are busy or held back, and not waiting for news. */
const DEEP_BACKLOG = 100;

/**
 * Decides and stores the requests of one type, in order. The arrays after p_sizes have an element for each message;
 * p_delays, p_keys and p_fingerprints are null when no message has one. Returns null if the lock was not to be had.
 *
 * Lock: intake, and no other, so no sender ever holds up a receiver.
 */
export const publishRoutine = `
create or replace function weir.publish(
  p_type text, p_wait_ms integer, p_notification text, p_sizes integer[],
  p_ids uuid[], p_lanes integer[], p_envelopes text[], p_bodies bytea[],
  p_delays bigint[], p_keys uuid[], p_fingerprints uuid[]
) returns json language plpgsql ${INDEX_PLANS_ONLY} set lock_timeout = 100 as $$
declare
  total constant integer := cardinality(p_ids);
  now bigint;
  sub record;
  -- An element for each queue.
  queues integer := 0;
  clients text[];
  bounds integer[];
  drops boolean[];
  intakes weir.intake_state[];
  lengths bigint[];
  rejected bigint[];
  dropped bigint[];
  -- The request being decided.
  first integer;
  last integer := 0;
  incoming integer;
  keyed integer;
  inserted integer;
  known weir.idempotency;
  repeats json[];
  full_queues integer[];
  full_lengths bigint[];
  missed_by text[];
  refused boolean;
  -- What has been decided.
  request_of integer[] := array_fill(null::integer, array[total]);
  missed boolean[];
  verdicts json[] := '{}';
  facts json[] := '{}';
  -- The queue being written.
  q integer;
  intake weir.intake_state;
  state weir.delivery_state;
  heads bigint[];
  positions bigint[];
  entered integer;
  stored boolean := false;
  awaited boolean := false;
begin
  if not weir.lock_intake(p_type, p_wait_ms) then return null; end if;

  for sub in
    select id, client, "onOverflow" = 'drop' as drops, case when "restrictQueueLength" then "maxQueueLength" end as bound
    from weir.subscription where "messageType" = p_type order by client
  loop
    queues := queues + 1;
    intake := weir.read_intake(sub.id);
    state := weir.read_delivery(sub.id);
    awaited := awaited or intake.heads[p_lanes[1]] - state.cursors[p_lanes[1]] < ${DEEP_BACKLOG};
    intakes[queues] := intake;
    clients[queues] := sub.client;
    bounds[queues] := sub.bound;
    drops[queues] := sub.drops;
    -- Receivers may remove more meanwhile, which can only make this too high, never too low.
    lengths[queues] := intake.entered - state.removed;
    rejected[queues] := 0;
    dropped[queues] := 0;
  end loop;
  now := weir.now_ms();
  missed := array_fill(false, array[queues, cardinality(p_sizes)]);

  <<requests>>
  for request in 1..cardinality(p_sizes) loop
    first := last + 1;
    last := last + p_sizes[request];
    incoming := 0;
    keyed := 0;
    repeats := null;
    for i in first..last loop
      if p_keys[i] is not null then
        select * into known from weir.idempotency where key = p_keys[i];
        if found and known.fingerprint <> p_fingerprints[i] then
          verdicts := verdicts || json_build_object('request', request - 1, 'conflictAt', i - first);
          for j in first..i loop request_of[j] := null; end loop;
          continue requests;
        elsif found then
          repeats := repeats || json_build_object('index', i - first, 'id', known.message_id, 'dropped', known.dropped);
          continue;
        end if;
        keyed := keyed + 1;
      end if;
      request_of[i] := request;
      incoming := incoming + 1;
    end loop;

    missed_by := null;
    if incoming > 0 then
      full_queues := '{}';
      full_lengths := '{}';
      refused := false;
      for q in 1..queues loop
        if lengths[q] + incoming > bounds[q] then
          full_queues := full_queues || q;
          full_lengths := full_lengths || lengths[q];
          refused := refused or not drops[q];
        end if;
      end loop;

      if refused or cardinality(full_queues) = queues then
        foreach q in array full_queues loop
          if not (refused and drops[q]) then rejected[q] := rejected[q] + incoming; end if;
        end loop;
        verdicts := verdicts || json_build_object(
          'request', request - 1, 'incoming', incoming, 'full', full_queues, 'lengths', full_lengths);
        for i in first..last loop request_of[i] := null; end loop;
        continue;
      end if;

      foreach q in array full_queues loop
        missed[q][request] := true;
        missed_by := missed_by || clients[q];
        dropped[q] := dropped[q] + incoming;
      end loop;
      for q in 1..queues loop
        if not missed[q][request] then lengths[q] := lengths[q] + incoming; end if;
      end loop;
      if keyed > 0 then
        insert into weir.idempotency (key, fingerprint, message_id, accepted_at, dropped)
        select p_keys[i], p_fingerprints[i], p_ids[i], now, missed_by from generate_series(first, last) i
        where p_keys[i] is not null and request_of[i] is not null
        -- Under an old snapshot this makes a lost race a serialization failure, which callers know to retry.
        on conflict do nothing;
        get diagnostics inserted = row_count;
        if inserted < keyed then raise unique_violation; end if;
      end if;
    end if;
    if repeats is not null or missed_by is not null then
      verdicts := verdicts || json_build_object('request', request - 1, 'repeats', repeats, 'dropped', missed_by);
    end if;
  end loop;

  for q in 1..queues loop
    intake := intakes[q];
    heads := intake.heads;
    positions := array_fill(null::bigint, array[total]);
    entered := 0;
    for i in 1..total loop
      continue when request_of[i] is null or missed[q][request_of[i]];
      heads[p_lanes[i]] := heads[p_lanes[i]] + 1;
      positions[i] := p_lanes[i] * ${LANE_SPAN} + heads[p_lanes[i]];
      entered := entered + 1;
    end loop;

    -- Saved first: in a caller's transaction with an old snapshot, this is what raises the serialization failure.
    if entered > 0 or rejected[q] > 0 or dropped[q] > 0 then
      intake.heads := heads;
      intake.entered := intake.entered + entered;
      intake.rejected := intake.rejected + rejected[q];
      intake.dropped := intake.dropped + dropped[q];
      if entered > 0 then intake.last_entered_at := now; end if;
      perform weir.save_intake(intake);
    end if;

    if entered > 0 then
      stored := true;
      -- In the select list unnest streams; in FROM it would first copy every body to a temporary store.
      insert into weir.message (subscription, published_at, position, id, envelope, body)
      select intake.subscription, now, m.*
      from (select unnest(positions) as position, unnest(p_ids), unnest(p_envelopes), unnest(p_bodies)) m
      where m.position is not null;
    end if;

    if entered > 0 and p_delays is not null then
      insert into weir.due (subscription, position, lane, due_at, attempts)
      select intake.subscription, m.position, weir.priority_lane(m.position), now + m.delay, 0
      from unnest(positions, p_delays) m(position, delay) where m.position is not null and m.delay > 0;
    end if;

    if cardinality(verdicts) > 0 and bounds[q] is not null then
      state := weir.read_delivery(intake.subscription);
      facts := facts || json_build_object(
        'number', q, 'client', clients[q], 'maxQueueLength', bounds[q], 'drops', drops[q],
        'drained', state.drain_count, 'drainedInMs', now - state.drain_since, 'filledMsAgo', now - intake.last_entered_at);
    end if;
  end loop;

  if stored then
    perform weir.commit_durably();
    if awaited and p_notification is not null then perform pg_notify('${WAKE_CHANNEL}', p_notification); end if;
  end if;
  return json_build_object(
    'stored', stored, 'awaited', awaited, 'subscribers', queues, 'verdicts', verdicts, 'queues', facts);
end $$;`;
