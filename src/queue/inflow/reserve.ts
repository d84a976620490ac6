import { currentGroup } from './enqueue.js';

/** Admitting stops after about this long, so that a huge transaction frees the lock and the connection between steps. */
export const ADMIT_STEP_MS = 50;

/** A FROM item, `o`, for the outbox's rows of a type and some transactions. */
const outboxRows = (type: string, xids: string): string => `
  unnest(${xids}) listed(xid), lateral (
    select ctid as row_id, * from weir.outbox where xid = listed.xid and message_type = ${type} offset 0) o`;

/** A query for one type's outbox state. It has no row if no transaction has published the type. */
export const currentOutbox = (type: string): string =>
  `select * from weir.outbox_state where message_type = ${type} order by version desc limit 1`;

/** A message in the outbox has reserved its room in each of its queues and groups. The caller holds the intake lock. */
export const reserveRoutines = `
create or replace function weir.write_outbox(state weir.outbox_state) returns void language plpgsql as $$
begin
  update weir.outbox_state
  set (version, admissions, xids, top_xids) = (state.version + 1, state.admissions, state.xids, state.top_xids)
  where message_type = state.message_type and version = state.version;
  if not found then insert into weir.outbox_state select (state).*; end if;
end $$;

-- Reserves room in the groups of p_chosen's messages, or with a p_sign of -1 frees it.
create or replace function weir.reserve_in_groups(
  p_subscription integer, p_groups jsonb, p_parsed jsonb[], p_chosen integer[], p_sign integer
) returns void language plpgsql as $$
declare
  g record;
begin
  for g in
    select a.name, a.change, i.row_id, i.reserved + a.change = 0 and i.version = 0 and i.limits is null as is_unused from (
      select weir.group_of(p_parsed[n], p_groups) as name, p_sign * count(*) as change from unnest(p_chosen) n group by 1) a
    left join lateral (${currentGroup('intake', 'p_subscription', 'weir.key_of(a.name)')}) i on true
  loop
    if g.row_id is null then
      insert into weir.group_intake (subscription, key, name, reserved)
      values (p_subscription, weir.key_of(g.name), g.name, g.change);
    elsif g.is_unused and g.name <> '' then
      delete from weir.group_intake where ctid = g.row_id;
    else
      update weir.group_intake set reserved = reserved + g.change where ctid = g.row_id;
    end if;
  end loop;
end $$;

-- Does for a transaction what weir.enqueue does for a plain publish. p_accepted numbers the messages to keep, and
-- p_requests has for each of those its request's number, which is also that of its ticket.
create or replace function weir.reserve(
  p_type text, state weir.outbox_state, targets weir.target[], intakes weir.intake_state[], p_tickets jsonb,
  p_accepted integer[], p_requests integer[], p_ids uuid[], p_lanes integer[], p_envelopes text[], p_bodies bytea[],
  p_delays bigint[], p_keys uuid[], p_parsed jsonb[]
) returns void language plpgsql as $$
declare
  target weir.target;
  intake weir.intake_state;
  newcomers record;
begin
  for q in 1..cardinality(targets) loop
    target := targets[q];
    continue when cardinality(target.chosen) + target.rejected + target.dropped = 0;
    intake := intakes[q];
    intake.reserved := intake.reserved + cardinality(target.chosen);
    if cardinality(target.chosen) > 0 then intake.last_entered_at := weir.now_ms(); end if;
    intake.rejected := intake.rejected + target.rejected;
    intake.dropped := intake.dropped + target.dropped;
    intake.version := weir.write_intake(intake);
    if target.groups is not null then
      perform weir.reserve_in_groups(intake.subscription, target.groups, p_parsed, target.chosen, 1);
    end if;
  end loop;
  if p_accepted is null then return; end if;

  insert into weir.outbox (xid, message_type, ticket, number, id, lane, delay_ms, key, subscriptions, envelope, body)
  select (p_tickets->(request - 1)->>'xid')::xid8, p_type, (p_tickets->(request - 1)->>'id')::uuid, i,
    p_ids[i], p_lanes[i], p_delays[i], p_keys[i], coalesce(subscriptions, '{}'), p_envelopes[i], p_bodies[i]
  from (
    select i, max(request) as request, array_agg(subscription) filter (where request is null) as subscriptions from (
      select *, null::integer as subscription from unnest(p_accepted, p_requests) accepted(i, request)
      union all
      select unnest(t.chosen), null, (intakes[t.ordinality]).subscription from unnest(targets) with ordinality t) copies
    group by i) messages;

  select array_agg(xid) as xids, array_agg(top) as tops into newcomers from (
    select distinct (p_tickets->(request - 1)->>'xid')::xid8 as xid, (p_tickets->(request - 1)->>'topXid')::xid8 as top
    from unnest(p_requests) request) given
  where (xid = any(state.xids)) is not true;
  if newcomers.xids is not null then
    perform weir.write_outbox(row(
      p_type, coalesce(state.version, 0), coalesce(state.admissions, 0),
      state.xids || newcomers.xids, state.top_xids || newcomers.tops));
  end if;
end $$;

-- For a subscription that is new, or whose groups have another selector. A new one gets the messages of transactions
-- that commit after it was made. Like messages stored before a bound was set, those stay even if they exceed it.
create or replace function weir.refit_reservations(sub weir.subscription, p_is_new boolean) returns void
language plpgsql as $$
declare
  xids constant xid8[] := (select s.xids from (${currentOutbox('sub."messageType"')}) s);
  intake weir.intake_state;
  parsed jsonb[];
begin
  if coalesce(cardinality(xids), 0) = 0 then return; end if;
  if p_is_new then
    update weir.outbox set subscriptions = subscriptions || sub.id where ctid = any(array(
      select row_id from ${outboxRows('sub."messageType"', 'xids')}
      where sub.filter is null or weir.passes_filter(weir.parse_envelope(o.envelope), sub.filter)));
  end if;
  parsed := array(
    select weir.parse_envelope(o.envelope) from ${outboxRows('sub."messageType"', 'xids')}
    where sub.id = any(o.subscriptions));
  intake := weir.read_intake(sub.id);
  intake.reserved := cardinality(parsed);
  perform weir.write_intake(intake);
  update weir.group_intake set reserved = 0 where subscription = sub.id and key = '';
  if sub.groups is not null then
    perform weir.reserve_in_groups(sub.id, sub.groups, parsed, array(select generate_series(1, cardinality(parsed))), 1);
  end if;
end $$;`;
