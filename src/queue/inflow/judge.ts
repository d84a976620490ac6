/**
 * For weir.publish, which holds the intake lock and explains the arguments. A "copy" is one message for one queue. A
 * "bound" is a queue or a bounded group: queue number q is also bound number q, and the groups are numbered after them.
 */
export const judgeRoutines = `
-- Lists the bounds, and the copies in the order of their messages.
create or replace function weir.list_copies(
  targets weir.target[], intakes weir.intake_state[], p_parsed jsonb[],
  out bound_queues integer[], out bound_names text[], out bounds integer[], out lengths bigint[],
  out messages integer[], out queues integer[], out groups integer[]
) language plpgsql as $$
declare
  target weir.target;
  bounded record;
  numbers jsonb[];
  before integer;
begin
  select array_agg(ordinality), array_agg(null::text), array_agg(bound), array_agg(length)
  into bound_queues, bound_names, bounds, lengths from unnest(targets) with ordinality;
  for q in 1..cardinality(targets) loop
    target := targets[q];
    continue when target.groups is null;
    before := cardinality(bounds);
    for bounded in select * from weir.bounded_groups((intakes[q]).subscription, target.groups, p_parsed, target.chosen) loop
      bound_queues := bound_queues || q;
      bound_names := bound_names || bounded.name;
      bounds := bounds || bounded.bound;
      lengths := lengths || bounded.length;
    end loop;
    numbers[q] := (select jsonb_object_agg(bound_names[b], b) from generate_series(before + 1, cardinality(bounds)) b);
  end loop;
  select array_agg(i), array_agg(q), array_agg(b) into messages, queues, groups from (
    select i, t.ordinality as q, (numbers[t.ordinality]->>weir.group_of(p_parsed[i], t.groups))::integer as b
    from unnest(targets) with ordinality t, unnest(t.chosen) i order by i, q) copies;
end $$;

-- One bound that has no room, as a BoundedQueue.
create or replace function weir.describe_bound(
  t weir.target, p_group text, p_length bigint, p_bound integer, p_incoming integer, p_filled_ms_ago bigint
) returns json language plpgsql stable as $$
begin
  return json_strip_nulls(json_build_object(
    'client', t.client, 'group', p_group, 'queueLength', p_length, 'maxQueueLength', p_bound, 'incoming', p_incoming,
    'drops', t.drops, 'drainedInMs', t.drained_ms, 'filledMsAgo', p_filled_ms_ago,
    -- How fast the whole queue drains says nothing about one of its groups.
    'drained', case when p_group is null then t.drained else 0 end));
end $$;

-- The targets, each with only those of its messages that p_stored's copies are of, and with its counts.
create or replace function weir.keep_copies(
  targets weir.target[], p_stored integer[], p_queues integer[], p_messages integer[], p_rejected bigint[],
  p_dropped bigint[]
) returns weir.target[] language plpgsql as $$
declare
  target weir.target;
  kept record;
begin
  for q in 1..cardinality(targets) loop
    target := targets[q];
    target.chosen := '{}';
    target.rejected := p_rejected[q];
    target.dropped := p_dropped[q];
    targets[q] := target;
  end loop;
  for kept in select p_queues[n] as queue, array_agg(p_messages[n] order by n) as chosen from unnest(p_stored) n group by 1 loop
    target := targets[kept.queue];
    target.chosen := kept.chosen;
    targets[kept.queue] := target;
  end loop;
  return targets;
end $$;

-- Decides requests one at a time, each whole. Leaves in each target the messages to store, and its counts of those
-- that it refused or dropped. A request that is stored for every queue that wants it, and repeats nothing, has no verdict.
-- With tickets it also lists the new messages that it accepted, and the request of each.
create or replace function weir.judge(
  p_sizes integer[], p_optional boolean[], p_ids uuid[], p_keys uuid[], p_fingerprints uuid[], p_tickets jsonb,
  p_parsed jsonb[], p_now bigint, p_filtered boolean, intakes weir.intake_state[], inout targets weir.target[],
  out verdicts json[], out accepted integer[], out accepted_requests integer[]
) language plpgsql as $$
declare
  bound_queues integer[];
  bound_names text[];
  bounds integer[];
  lengths bigint[];
  copy_messages integer[];
  copy_queues integer[];
  copy_groups integer[];
  stored integer[] := '{}';
  incoming integer[];
  rejected bigint[] := array_fill(0, array[cardinality(targets)]);
  dropped bigint[] := rejected;
  -- The request being decided: its messages, its copies and its bounds.
  request integer := 0;
  first integer;
  last integer := 0;
  first_copy integer := 1;
  copies integer[];
  touched integer[];
  abandoned constant jsonb := jsonb_path_query_array(p_tickets, '$[*].abandoned[*]');
  fault text;
  top_xid xid8;
  keyed record;
  new_keys uuid[];
  repeats json[];
  full_bounds integer[];
  full_queues integer[];
  -- For each message: null if no queue wants it, false if none of those has room.
  has_room boolean[];
  rejecting boolean;
  alike integer;
  missed_by text[];
  b integer;
  c integer;
begin
  select * into bound_queues, bound_names, bounds, lengths, copy_messages, copy_queues, copy_groups
  from weir.list_copies(targets, intakes, p_parsed);
  has_room := array_fill(null::boolean, array[cardinality(p_ids)]);
  incoming := array_fill(0, array[coalesce(cardinality(bounds), 0)]);
  verdicts := '{}';

  <<requests>>
  while request < cardinality(p_sizes) loop
    request := request + 1;
    first := last + 1;
    last := last + p_sizes[request];
    if p_tickets is not null then
      top_xid := (p_tickets->(request - 1)->>'topXid')::xid8;
      -- A call that has failed may share this write with its own retry, which must not pass for its repeat.
      fault := case when abandoned ? (p_tickets->(request - 1)->>'id') then 'ended'
        else weir.ticket_fault(p_tickets->(request - 1)) end;
      if fault is not null then
        verdicts := verdicts || json_build_object('request', request - 1, 'fault', fault);
        continue;
      end if;
    end if;
    if p_keys is not null then
      keyed := weir.find_repeats(request, p_keys[first:last], p_fingerprints[first:last], top_xid);
      if keyed.verdict is not null then
        verdicts := verdicts || keyed.verdict;
        continue;
      end if;
      new_keys := keyed.new_keys;
      repeats := keyed.repeats;
    end if;

    foreach b in array coalesce(touched, '{}') loop incoming[b] := 0; end loop;
    copies := '{}';
    touched := '{}';
    while copy_messages[first_copy] <= last loop
      c := first_copy;
      first_copy := first_copy + 1;
      continue when copy_messages[c] < first
        or p_keys[copy_messages[c]] is distinct from new_keys[copy_messages[c] - first + 1];
      copies := copies || c;
      foreach b in array array_remove(array[copy_queues[c], copy_groups[c]], null) loop
        if incoming[b] = 0 then touched := touched || b; end if;
        incoming[b] := incoming[b] + 1;
      end loop;
    end loop;

    full_bounds := '{}';
    full_queues := '{}';
    rejecting := false;
    foreach b in array touched loop
      continue when (lengths[b] + incoming[b] > bounds[b]) is not true;
      full_bounds := full_bounds || b;
      if bound_queues[b] <> all(full_queues) then full_queues := full_queues || bound_queues[b]; end if;
      rejecting := rejecting or not (targets[bound_queues[b]]).drops;
    end loop;
    foreach c in array copies loop
      has_room[copy_messages[c]] := has_room[copy_messages[c]] is true or copy_queues[c] <> all(full_queues);
    end loop;

    for i in first..last loop
      continue when has_room[i] is not null or p_optional[i] or p_keys[i] is distinct from new_keys[i - first + 1];
      verdicts := verdicts || json_build_object('request', request - 1, 'alike', 1, 'full', '[]'::json);
      continue requests;
    end loop;

    if rejecting or false = any(has_room[first:last]) then
      -- A refusal changes nothing, so in a flood one verdict does for the requests of the same size behind it.
      alike := 1;
      if p_keys is null and p_parsed is null and p_tickets is null and not p_filtered then
        while p_sizes[request + alike] = p_sizes[request] loop alike := alike + 1; end loop;
      end if;
      foreach b in array full_queues loop
        if not (rejecting and (targets[b]).drops) then rejected[b] := rejected[b] + alike * incoming[b]; end if;
      end loop;
      verdicts := verdicts || json_build_object('request', request - 1, 'alike', alike, 'full', array(
        select weir.describe_bound(
          targets[bound_queues[n]], bound_names[n], lengths[n], bounds[n], incoming[n],
          p_now - (intakes[bound_queues[n]]).last_entered_at)
        from unnest(full_bounds) n));
      last := last + (alike - 1) * p_sizes[request];
      request := request + alike - 1;
      continue;
    end if;

    missed_by := null;
    foreach b in array full_queues loop
      dropped[b] := dropped[b] + incoming[b];
      missed_by := missed_by || (targets[b]).client;
    end loop;
    foreach b in array touched loop
      if bound_queues[b] <> all(full_queues) then lengths[b] := lengths[b] + incoming[b]; end if;
    end loop;
    foreach c in array copies loop
      if copy_queues[c] <> all(full_queues) then stored := stored || c; end if;
    end loop;
    if cardinality(array_remove(new_keys, null)) > 0 then
      perform weir.remember_keys(new_keys, p_fingerprints[first:last], p_ids[first:last], p_now, missed_by, top_xid);
    end if;
    for i in first..last loop
      continue when p_tickets is null or p_keys[i] is distinct from new_keys[i - first + 1];
      accepted := accepted || i;
      accepted_requests := accepted_requests || request;
    end loop;
    if repeats is not null or missed_by is not null then
      verdicts := verdicts || json_build_object('request', request - 1, 'repeats', repeats, 'dropped', missed_by);
    end if;
  end loop;
  targets := weir.keep_copies(targets, stored, copy_queues, copy_messages, rejected, dropped);
end $$;`;
