import { LIMITS } from '../../protocol/limits.js';
import { PRIORITY_LANES } from '../lanes.js';
import { earliestDue, leaseDue, NOTE_LEASED } from '../outflow/take.js';
import { SCAN_BUDGET } from './scan.js';

/** What a round leaves goes to the groups that have more. After this many, the next claim goes on. */
const ROUNDS = 4;

const groupsInLine = `array(
  select s from weir.group_state s where subscription = sub.id and turn_at between state.next_turn and now
  order by turn_at, ticket limit t.room - t.taken)`;

/** The lanes of the group `s`, as `n`. In FROM, unnest would set up a temporary store for each group. */
const LANES_OF_GROUP = `(select unnest(s.next_due) as due_at, generate_series(1, ${PRIORITY_LANES}) as lane) n`;

const candidates = `
  select s.ordinality as source, d.* from unnest(groups) with ordinality s, lateral (
    select d.* from ${LANES_OF_GROUP}, lateral (
      select ctid as row_id, * from weir.due
      where subscription = sub.id and group_key = s.key and lane = n.lane and due_at between n.due_at and now
      order by due_at, position limit quotas[s.ordinality]) d
    where n.due_at <= now and n.lane <= open_lanes[s.ordinality] limit quotas[s.ordinality]) d`;

/** The order keys of candidates that have a newer message. A scan may not have reached that one yet. */
const supersededKeys = `
  select m.order_key from (${candidates}) c, lateral (
    select order_key, serial from weir.message where subscription = sub.id and position = c.position limit 1) m, lateral (
    select from weir.message where subscription = sub.id and order_key = m.order_key and serial between m.serial + 1 and accepted
    order by serial limit 1) newer`;

/** For each group, its next_due now that the candidates are leased. */
const nextDueOfGroups = `
  select array(
    select case when n.due_at <= now then ${earliestDue('s.key', 'n.lane', 'n.due_at')} else n.due_at end
    from ${LANES_OF_GROUP})
  from unnest(groups) s`;

/** The caller holds the delivery lock. */
export const takeTurnsRoutine = `
-- Shares a claim's room evenly among the groups at the front of the line, and sends them to its back.
create or replace function weir.take_turns(sub weir.subscription, inout state weir.delivery_state, inout t weir.taking)
language plpgsql as $$
declare
  now constant bigint := state.clock_at;
  -- Later messages replace nothing in this claim, or a key that is published often enough would never be delivered.
  accepted constant bigint := case when sub."keepLatest" then (weir.read_intake(sub.id)).entered end;
  budget bigint := ${SCAN_BUDGET};
  groups weir.group_state[];
  g weir.group_state;
  last weir.group_state;
  sharing integer;
  count integer;
  unscanned weir.group_state[];
  result record;
  quotas bigint[];
  open_lanes integer[];
  got record;
  counts bigint[];
  n bigint;
  times bigint[];
  served weir.group_state[];
begin
  for round in 1..${ROUNDS} loop
    exit when (state.next_turn <= now) is not true or t.taken = t.room or t.out_of_bytes or budget <= 0
      or state.replacing is not null;
    groups := ${groupsInLine};
    sharing := cardinality(groups);
    unscanned := '{}';
    foreach g in array groups loop
      if g.cursors <> g.heads then unscanned := unscanned || g; end if;
    end loop;
    if cardinality(unscanned) > 0 then
      result := weir.scan_groups(sub, state, unscanned, (t.room - t.taken - 1) / sharing + 1, false, budget);
      state := result.state;
      budget := result.budget;
      exit when state.replacing is not null;
      last := groups[sharing];
      groups := ${groupsInLine};
      sharing := cardinality(groups);
      -- Groups that had nothing ready have left the line. Those that moved up wait for the next round, which scans them.
      for i in 1..sharing loop
        g := groups[i];
        continue when g.cursors = g.heads or (g.turn_at, g.ticket) <= (last.turn_at, last.ticket);
        groups := groups[:i - 1];
        exit;
      end loop;
    end if;

    count := cardinality(groups);
    for i in 1..count loop
      g := groups[i];
      quotas[i] := least((t.room - t.taken + sharing - i) / sharing, weir.group_allowance(sub, g, now));
      -- A lower priority waits while a higher one has messages that are not scanned yet.
      open_lanes[i] := ${PRIORITY_LANES};
      if g.cursors <> g.heads then
        for l in reverse ${PRIORITY_LANES}..1 loop
          if g.cursors[l] < g.heads[l] then open_lanes[i] := l; end if;
        end loop;
      end if;
    end loop;

    if sub."keepLatest" then
      if exists (${supersededKeys}) then
        -- Those behind them are likely to be superseded too, and a small claim would replace only a few in a round.
        quotas := array_fill(${LIMITS.batchMessages} / count + 1, array[count]);
        state := weir.replace_older(sub, state, array(${supersededKeys}));
        continue;
      end if;
    end if;

    if count > 0 then
      ${leaseDue(candidates)}
      ${NOTE_LEASED}
      counts := array_fill(0::bigint, array[count]);
      foreach n in array got.sources loop counts[n] := counts[n] + 1; end loop;
      served := '{}';
      n := 0;
      for times in ${nextDueOfGroups} loop
        n := n + 1;
        continue when t.out_of_bytes and counts[n] = 0;
        g := weir.note_group_took(sub, groups[n], now, counts[n]);
        g.next_due := times;
        served := served || g;
      end loop;
      state := weir.save_groups(sub, state, served, true);
    end if;
    state.next_turn := (
      select turn_at from weir.group_state where subscription = sub.id and turn_at >= state.next_turn
      order by turn_at, ticket limit 1);
  end loop;
end $$;`;
