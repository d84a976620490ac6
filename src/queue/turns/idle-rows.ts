import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import { currentGroup } from '../inflow/enqueue.js';

/** An idle key or group keeps its row this long, because one that comes back without it searches over dead rows. */
export const KEEP_IDLE_MS = 5000;
const KEYS_AT_ONCE = 5000;
const GROUPS_AT_ONCE = 200;

/** Removes the rows of sequences and groups that have no messages. */
export const idleRowRoutines = `
-- The caller holds the delivery lock.
create or replace function weir.forget_idle_keys(state weir.delivery_state) returns weir.delivery_state
language plpgsql as $$
begin
  delete from weir.order_state where ctid = any(array(
    select ctid from weir.order_state
    where subscription = state.subscription and idle_at between state.next_idle_key and state.clock_at - ${KEEP_IDLE_MS}
    order by idle_at limit ${KEYS_AT_ONCE}));
  state.next_idle_key := (
    select idle_at from weir.order_state where subscription = state.subscription and idle_at >= state.next_idle_key
    order by idle_at limit 1);
  return state;
end $$;

-- A group's two rows go together, which takes both locks. True if there may be more.
create or replace function weir.forget_idle_groups(p_client text, p_type text) returns boolean
language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  sub weir.subscription;
  state weir.delivery_state;
  idle record;
begin
  if not (weir.lock_intake(p_type, 100) and weir.lock_delivery(p_client, p_type, 20)) then return false; end if;
  sub := weir.open_queue(p_client, p_type);
  if sub.id is null then return false; end if;
  state := weir.set_clock(weir.read_delivery(sub.id));
  for idle in
    select s.row_id, i.row_id as intake_row_id, i.entered > s.removed as has_arrivals, i.key, i.name, i.reserved from (
      select ctid as row_id, key, removed from weir.group_state
      where subscription = sub.id and idle_at between state.next_idle_group and state.clock_at - ${KEEP_IDLE_MS}
      order by idle_at limit ${GROUPS_AT_ONCE}) s
    left join lateral (${currentGroup('intake', 'sub.id', 's.key')}) i on true
  loop
    if idle.has_arrivals then
      update weir.group_state set idle_at = null where ctid = idle.row_id;
    else
      delete from weir.group_state where ctid = idle.row_id;
      delete from weir.group_intake where ctid = idle.intake_row_id;
      insert into weir.group_intake (subscription, key, name, reserved)
      select sub.id, idle.key, idle.name, idle.reserved where idle.reserved > 0;
    end if;
  end loop;
  state.next_idle_group := (
    select idle_at from weir.group_state where subscription = sub.id and idle_at >= state.next_idle_group
    order by idle_at limit 1);
  perform weir.write_delivery(state);
  return (state.next_idle_group <= state.clock_at - ${KEEP_IDLE_MS}) is true;
end $$;`;
