import { INDEX_PLANS_ONLY } from '../database/sql/planner.js';

const DISCARD_ROWS = 500;

/** What a deleted subscription leaves behind: each table, the column that its index goes by, and that column's least value. */
const LEFTOVERS = [
  ['lease', 'expires_at', 'bigint', '0'],
  ['due', 'position', 'bigint', '0'],
  ['dead_letter', 'position', 'bigint', '0'],
  ['message', 'position', 'bigint', '0'],
  ['done', 'done_at', 'bigint', '0'],
  ['order_state', 'key', 'bytea', ''],
  ['group_state', 'key', 'bytea', ''],
  ['group_intake', 'key', 'bytea', ''],
] as const;

/** Each page starts where the last one ended. From the front, it would walk all the rows that an old snapshot keeps. */
const discardFrom = ([table, column, type, least]: (typeof LEFTOVERS)[number], index: number): string => `
  if job.step = ${index + 1} then
    with page as (
      select ctid, ${column} from weir.${table}
      where subscription = p_subscription and ${column} >= coalesce(job.reached, '${least}')::${type}
      order by ${column} limit ${DISCARD_ROWS}
    ), deleted as (delete from weir.${table} where ctid = any(array(select ctid from page)))
    select ${column}::text into job.reached from page offset ${DISCARD_ROWS - 1};
    if not found then job.step := job.step + 1; end if;
  end if;`;

const ANY_ORDERED = ['message', 'dead_letter']
  .map((table) => `exists (select from weir.${table} where subscription = sub.id and order_key >= '')`)
  .join(' or ');

export type SelectorConflict = 'orderBy' | 'groups' | 'groups-over-order' | 'unswept';

/** The caller holds both locks, through weir.open_settings. weir.discard needs none: nothing else can reach its rows. */
export const lifecycleRoutines = `
create or replace function weir.create_queue(p_subscription integer) returns void
language plpgsql ${INDEX_PLANS_ONLY} as $$
begin
  insert into weir.intake_state (subscription) values (p_subscription);
  insert into weir.delivery_state (subscription) values (p_subscription);
  perform weir.settings_changed(p_subscription, '{}', false);
end $$;

-- Which change, if any, would give stored messages another order or group than they were accepted with.
-- A change that would hold the locks for long is "unswept": it has to wait until the sweeper has done most of its work.
create or replace function weir.selector_conflict(
  old weir.subscription, sub weir.subscription, intake weir.intake_state, state weir.delivery_state
) returns text language plpgsql stable as $$
declare
  regrouped constant boolean := old.groups->'by' is distinct from sub.groups->'by';
  reordered constant boolean := old."orderBy" is distinct from sub."orderBy";
  any_ordered constant boolean := case when old."orderBy" is not null and (regrouped or reordered)
    then ${ANY_ORDERED} end;
begin
  return case
    when reordered and any_ordered then 'orderBy'
    when regrouped and old.groups is not null and intake.entered - state.removed > weir.length_of_unnamed_group(sub) then 'groups'
    when regrouped and sub.groups is not null and any_ordered then 'groups-over-order'
    when regrouped and weir.has_many_idle_groups(state) then 'unswept'
    when state.takes_turns and sub."orderBy" is null and sub.groups is null and weir.has_many_unscanned_delays(sub) then 'unswept'
  end;
end $$;

-- Fits the queue to the subscription's row, which p_before was until now ("{}" if it is new). Returns the conflict
-- that forbids the change, or null. The states' new versions tell waiting receivers to look again.
create or replace function weir.settings_changed(p_subscription integer, p_before jsonb, p_resume boolean) returns text
language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  sub constant weir.subscription := (select s from weir.subscription s where id = p_subscription);
  old constant weir.subscription := jsonb_populate_record(null::weir.subscription, p_before);
  takes_turns constant boolean := sub."orderBy" is not null or sub.groups is not null;
  intake constant weir.intake_state := weir.read_intake(sub.id);
  state weir.delivery_state := weir.set_clock(weir.read_delivery(sub.id));
  conflict constant text := weir.selector_conflict(old, sub, intake, state);
begin
  if conflict is not null then return conflict; end if;
  if old.id is null or old.filter is distinct from sub.filter then
    perform weir.remove_routes(old), weir.add_routes(sub);
  end if;
  if takes_turns and not state.takes_turns then state := weir.start_turns(sub, intake, state); end if;
  if old.groups->'by' is distinct from sub.groups->'by' then state := weir.regroup(sub, intake, state); end if;
  if state.takes_turns and not takes_turns then state := weir.stop_turns(sub, intake, state); end if;
  -- Absorbing every group's arrival again puts each in line by the new limits, a page at a time.
  if old.groups is distinct from sub.groups then state.absorbed := 0; end if;
  if old."rateLimit" is distinct from sub."rateLimit" then
    state.rate_usage := case when sub."rateLimit" is not null
      then weir.carry_usage(old."rateLimit", state.rate_usage, sub."rateLimit", state.clock_at) end;
    state.next_permit_at := case when state.rate_usage is not null
      then nullif((weir.spend_permits(sub."rateLimit", state.rate_usage, state.clock_at, 0, 0)).next_at, state.clock_at) end;
  end if;
  if old."maxAgeMs" is distinct from sub."maxAgeMs" then
    state.age_cursors := null;
    state.overdue := false;
  end if;
  if p_resume then
    state.suspended_until := 0;
    state.endpoint_failures := 0;
  end if;
  perform weir.write_intake(intake), weir.write_delivery(state);
  if old.id is null or old.groups->'by' is distinct from sub.groups->'by' then
    perform weir.refit_reservations(sub, old.id is null);
  end if;
  return null;
end $$;

-- Deletes some of what a deleted subscription left behind. False if another instance is already at it.
create or replace function weir.discard(p_subscription integer) returns boolean
language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  job record;
begin
  if not weir.lock('/discard/' || p_subscription, 0) then return false; end if;
  select step, reached into job from weir.deleted_subscription where subscription = p_subscription;
  ${LEFTOVERS.map(discardFrom).join('')}
  if job.step > ${LEFTOVERS.length} then
    delete from weir.deleted_subscription where subscription = p_subscription;
  else
    update weir.deleted_subscription set step = job.step, reached = job.reached where subscription = p_subscription;
  end if;
  return true;
end $$;

-- Returns how many messages stand in the way, or 0 once the subscription is deleted.
create or replace function weir.delete_queue(p_subscription integer, p_force boolean) returns bigint
language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  state constant weir.delivery_state := weir.read_delivery(p_subscription);
  intake constant weir.intake_state := weir.read_intake(p_subscription);
  length constant bigint := intake.entered + intake.reserved - state.removed;
  sub weir.subscription;
begin
  if length > 0 and not p_force then return length; end if;
  delete from weir.subscription where id = p_subscription returning * into sub;
  perform weir.remove_routes(sub);
  delete from weir.intake_state where subscription = p_subscription;
  delete from weir.delivery_state where subscription = p_subscription;
  -- Deleting a long queue would hold the type's intake lock for too long, so the sweeper does it.
  if length > 0 or state.group_saves > 0 or state.next_done is not null then
    insert into weir.deleted_subscription values (p_subscription);
  end if;
  return 0;
end $$;`;
