import { LANE_SPAN, LANES, PRIORITY_LANES } from '../lanes.js';
import { groupWith } from './group-state.js';
import { currentSequence, DUE_COLUMNS } from './sequences.js';

const ARRIVALS_AT_ONCE = 256;
/** Rows that one claim or sweep may scan. A row that becomes due counts as several, since it costs as much. */
export const SCAN_BUDGET = 10_000;
const DUE_ROW_COST = 5;
const SHORTEST_STRETCH = 16;

const SCANNED = `position, serial, order_key, coalesce(ready_at, least(published_at + p_clock_offset, now)) as due_at,
  octet_length(body) as body_bytes, octet_length(envelope) as envelope_bytes`;

/**
 * A publish only stores its messages and notes an arrival for each of their groups. Delivery absorbs the arrivals, and
 * scans a group's new messages when the group's turn comes, so nobody waits while another group's flood is sorted.
 * The caller holds the delivery lock.
 */
export const scanRoutines = `
create or replace function weir.absorb_arrivals(sub weir.subscription, intake weir.intake_state, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  arrival record;
  g weir.group_state;
  groups weir.group_state[] := '{}';
begin
  for arrival in
    select version, entered, heads, ${groupWith('i.key')} as known from weir.group_intake i
    where subscription = sub.id and version > 0 and version + 0 > state.absorbed
    order by version + 0 limit ${ARRIVALS_AT_ONCE}
  loop
    g := arrival.known;
    g.entered := arrival.entered;
    g.heads := arrival.heads;
    groups := groups || g;
    state.absorbed := arrival.version;
  end loop;
  if cardinality(groups) < ${ARRIVALS_AT_ONCE} then state.absorbed := greatest(state.absorbed, intake.entered); end if;
  return weir.save_groups(sub, state, groups, false);
end $$;

-- Reads up to p_count messages of one group from a lane. Those without an order become due, and so does the leader of
-- each idle sequence among them. The others need no record: each becomes due when the one before it is gone.
-- Returns a row for each lane in which something became due, or one row without a lane.
create or replace function weir.scan_stretch(
  sub weir.subscription, p_group bytea, p_by_position boolean, p_after bigint, p_through bigint, p_count bigint, now bigint,
  p_clock_offset bigint
) returns table (scanned bigint, last bigint, order_keys bytea[], lane integer, due_at bigint, made_due bigint, ready bigint)
language plpgsql as $$
#variable_conflict use_column
begin
  return query
    with stretch as (
      (select ${SCANNED} from weir.message
       where p_by_position and subscription = sub.id and position > p_after and position <= p_through
       order by position limit p_count)
      union all
      (select ${SCANNED} from weir.message
       where not p_by_position and subscription = sub.id and group_key = p_group
         and position + 0 > p_after and position + 0 <= p_through
       order by position + 0 limit p_count)
    ), met as (
      select order_key as key from stretch where order_key is not null group by 1
    ), leader as (
      select o.row_id, m.* from met left join lateral (${currentSequence('met.key')}) o on true, lateral (
        select ${SCANNED} from weir.message
        where (o.row_id is null or o.idle_at is not null)
          and subscription = sub.id and order_key = met.key and serial >= coalesce(o.from_serial, 0)
        order by serial limit 1) m
    ), resumed as (
      update weir.order_state o set from_serial = leader.serial, idle_at = null from leader where o.ctid = leader.row_id
    ), begun as (
      insert into weir.order_state select sub.id, order_key, serial from leader where row_id is null
    ), made_due as (
      insert into weir.due (${DUE_COLUMNS})
      select sub.id, position, p_group, weir.priority_lane(position), due_at, 0, body_bytes, envelope_bytes from (
        select position, due_at, body_bytes, envelope_bytes from leader
        union all select position, due_at, body_bytes, envelope_bytes from stretch where order_key is null) m
      returning lane, due_at
    )
    select s.*, case when sub."keepLatest" then array(table met) end, d.*
    from (select count(*), max(position) from stretch) s left join (
      select lane, min(due_at), count(*), count(*) filter (where due_at <= now) from made_due group by lane) d on true;
end $$;

-- Scans each lane of these groups until it has found p_wanted messages that are ready. Past the budget a group still
-- gets one stretch of each lane, so that a flooded group cannot keep the groups behind it from being scanned.
-- With p_look_ahead it goes on to the head of each lane whose messages may be blocked or delayed.
-- cut_short says that the budget stopped some group's search.
create or replace function weir.scan_groups(
  sub weir.subscription, inout state weir.delivery_state, p_groups weir.group_state[], p_wanted bigint,
  p_look_ahead boolean, inout budget bigint, out cut_short boolean
) language plpgsql as $$
declare
  g weir.group_state;
  scanned_groups weir.group_state[] := '{}';
  base bigint;
  by_position boolean;
  through bigint;
  stretch bigint;
  ready bigint;
  got record;
  met bytea[];
begin
  cut_short := false;
  foreach g in array p_groups loop
    continue when g.cursors = g.heads;
    for l in 1..${LANES} loop
      base := l * ${LANE_SPAN};
      -- Many groups with one message each would cost a statement a message, so each of them is scanned ahead.
      stretch := greatest(p_wanted, least(cardinality(p_groups), ${SHORTEST_STRETCH}));
      ready := 0;
      while g.cursors[l] < g.heads[l] loop
        -- Messages that were stored while the subscription had no groups are not in the index of groups.
        by_position := g.key = '' and g.cursors[l] < coalesce(state.ungrouped[l], g.heads[l]);
        through := least(g.heads[l], case when by_position then state.ungrouped[l] end);
        for got in
          select * from weir.scan_stretch(
            sub, g.key, by_position, base + g.cursors[l], base + through, stretch, state.clock_at, state.clock_offset)
        loop
          continue when got.lane is null;
          g.next_due[got.lane] := least(g.next_due[got.lane], got.due_at);
          ready := ready + got.ready;
          budget := budget - ${DUE_ROW_COST} * got.made_due;
        end loop;
        g.cursors[l] := case when got.scanned < stretch then through else got.last - base end;
        met := met || got.order_keys;
        budget := budget - got.scanned;
        exit when g.cursors[l] = g.heads[l]
          or ready >= p_wanted and not (p_look_ahead and (sub."orderBy" is not null or l > ${PRIORITY_LANES}));
        cut_short := cut_short or budget <= 0;
        exit when budget <= 0;
        stretch := greatest(least(4 * stretch, budget), ${SHORTEST_STRETCH});
      end loop;
    end loop;
    scanned_groups := scanned_groups || g;
  end loop;
  state := weir.save_groups(sub, state, scanned_groups, false);
  if cardinality(met) > 0 then state := weir.replace_older(sub, state, met); end if;
end $$;

-- The sweeper's share of scanning, which goes on with no receiver and while a group is held back. It removes replaced
-- messages, and steps over a flood of blocked or delayed ones so that the next claim need not.
create or replace function weir.scan_arrivals(sub weir.subscription, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  page record;
  result record;
begin
  select coalesce(array_agg(${groupWith('arrival.key')}), '{}') as groups, max(version) as last into page from (
    select key, version from weir.group_intake
    where subscription = sub.id and version > 0 and version + 0 > state.scanned and version + 0 <= state.absorbed
    order by version + 0 limit ${ARRIVALS_AT_ONCE}) arrival;
  result := weir.scan_groups(sub, state, page.groups, ${SHORTEST_STRETCH}, true, ${SCAN_BUDGET});
  state := result.state;
  if not result.cut_short then
    state.scanned := case when cardinality(page.groups) < ${ARRIVALS_AT_ONCE} then state.absorbed else page.last end;
  end if;
  return state;
end $$;`;
