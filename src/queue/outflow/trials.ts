import { POSITIONS } from '../lanes.js';
import { change } from './change.js';
import { earliestDue, leaseDue, NOTE_LEASED } from './take.js';

/** Suspects wait in this lane of weir.due, whatever their priority and group. */
export const SUSPECTS_LANE = 0;
/** A message's suspicion grows with each expiry, and from this level on it is a suspect. */
export const SUSPECT = 2;
/** Two ordinary crashes make suspects of all that a worker held. One at a time, those would take very long. */
const JOINT_TRIAL_SIZE = 50;
const POSTPONE_TRIAL_MS = 1000;
const MOVE_AT_ONCE = 2000;
/** How many of the waiting suspects one claim looks at. */
const LOOK_AMONG = 20;

/** A new suspect may share its trial if, should that fail, it has the attempts for two of its own. */
const MAY_SHARE_TRIAL = `suspicion = ${SUSPECT} and (attempts + 2 < sub."maxAttempts") is not false`;
/** Its first trial was a run beyond maxAttempts, and was lost beside other messages, any of which may be the cause. */
const IS_ACCUSED = `suspicion = ${SUSPECT + 1} and attempts > sub."maxAttempts"`;

const suspectsDueBy = (time: string): string => `
  select ctid as row_id, * from weir.due
  where subscription = sub.id and group_key = '' and lane = ${SUSPECTS_LANE} and due_at between state.next_trial and ${time}
  order by due_at, position`;
const DUE_SUSPECTS = suspectsDueBy('now');
const ALL_SUSPECTS = suspectsDueBy(String(Number.MAX_SAFE_INTEGER));

const groupAt = (position: string): string =>
  `(select coalesce(group_key, '') from weir.message m where m.subscription = sub.id and m.position = ${position})`;

/** What the group of the suspect `d` may deliver now. */
const ALLOWANCE = `weir.group_allowance(sub, weir.read_group(sub, ${groupAt('d.position')}), now)`;

/**
 * When a message kills its worker, the leases of all that the worker held expire with it. So messages that expire twice,
 * or close to their last attempt, become suspects, and are leased apart from the others, one lease at a time: a trial.
 * Two trials at once could share a worker, and would then prove nothing. A suspect's first trial may be a joint one.
 * After that it is tried alone. The caller holds the delivery lock.
 */
export const trialRoutines = `
-- A suspect that was put off is due again as soon as its group may deliver. Otherwise the group's other messages would
-- take each slot or permit the moment it came free.
create or replace function weir.recall_suspect(sub weir.subscription, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  now constant bigint := state.clock_at;
begin
  if state.trial is not null or state.next_trial not between now + 1 and now + ${POSTPONE_TRIAL_MS} then return state; end if;
  update weir.due set due_at = now where ctid = (
    select row_id from (${suspectsDueBy(`now + ${POSTPONE_TRIAL_MS}`)} limit ${LOOK_AMONG}) d
    where postponed and ${ALLOWANCE} is distinct from 0 limit 1);
  if found then state.next_trial := now; end if;
  return state;
end $$;

-- Called when the lease of state.trial expires. That suspect may be what killed the worker of an accused one, which
-- therefore gets another trial. Each lost trial takes a whole lease, so the rest of its group lets other groups go first.
create or replace function weir.note_lost_trial(sub weir.subscription, state weir.delivery_state) returns void
language plpgsql as $$
declare
  now constant bigint := state.clock_at;
begin
  update weir.due set suspicion = suspicion + 1
  where ctid = any(array(select row_id from (${ALL_SUSPECTS}) d where ${IS_ACCUSED}));
  if sub.groups is null then return; end if;
  update weir.due set due_at = now + 1 where ctid = any(array(
    select row_id from (${DUE_SUSPECTS} limit ${MOVE_AT_ONCE}) d where ${groupAt('d.position')} = ${groupAt('state.trial')}));
end $$;

-- Once every other suspect has passed its trial, the accused one becomes a dead letter without running again.
-- If the others cannot be tried, it gets another trial itself, since it might otherwise wait for ever.
create or replace function weir.judge_accused(sub weir.subscription, state weir.delivery_state, p_position bigint)
returns weir.delivery_state language plpgsql as $$
declare
  -- Null if there is no other suspect.
  others_go_on constant boolean := case when state.next_expiry <= state.clock_at then true else (
    select bool_or(not postponed and (${IS_ACCUSED}) is not true)
    from (${ALL_SUSPECTS} limit ${LOOK_AMONG}) other where position <> p_position) end;
  lease weir.lease;
begin
  if others_go_on is not null then
    update weir.due set suspicion = suspicion + (not others_go_on)::integer,
      due_at = case when others_go_on then state.clock_at + ${POSTPONE_TRIAL_MS} else due_at end
    where subscription = sub.id and position = p_position;
    return state;
  end if;
  -- Only a message that is in flight can be buried.
  delete from weir.due where subscription = sub.id and position = p_position
  returning attempts, last_error, multirange(int8range(position, position + 1)) into lease.attempt, lease.last_error, lease.positions;
  state := weir.apply_changes(sub, state, array[${change({ group_key: groupAt('p_position'), in_flight: '1' })}]);
  return weir.bury(sub, state, lease, lease.last_error);
end $$;

-- Leases the suspect that has waited longest, if its group may deliver, with those behind it that may share its trial.
create or replace function weir.take_trial(sub weir.subscription, inout state weir.delivery_state, inout t weir.taking)
language plpgsql as $$
declare
  now constant bigint := state.clock_at;
  room bigint := least(t.room, ${JOINT_TRIAL_SIZE});
  suspect record;
  g weir.group_state;
  got record;
  replaced_before bigint;
begin
  -- A trial comes before the scan that would find the messages which replace these.
  while sub."keepLatest" and state.replaced is distinct from replaced_before loop
    replaced_before := state.replaced;
    state := weir.replace_older(sub, state, weir.order_keys_at(sub, (select ${POSITIONS} from (${DUE_SUSPECTS} limit room) d)));
    if state.replacing is not null then return; end if;
  end loop;
  select row_id, position, ${MAY_SHARE_TRIAL} as may_share, ${IS_ACCUSED} as is_accused
  into suspect from (${DUE_SUSPECTS} limit 1) d;
  if suspect.is_accused then
    state := weir.judge_accused(sub, state, suspect.position);
  elsif found then
    if state.takes_turns then
      g := weir.read_group(sub, ${groupAt('suspect.position')});
      room := least(room, weir.group_allowance(sub, g, now));
    end if;
    if room = 0 then
      -- Putting off one suspect a claim would keep receivers claiming for as long as a group with many is stopped.
      update weir.due set due_at = now + ${POSTPONE_TRIAL_MS}, postponed = true where ctid = any(array(
        select row_id from (${DUE_SUSPECTS} limit ${MOVE_AT_ONCE}) d
        where ${ALLOWANCE} = 0));
    else
      ${leaseDue(`
        select 1 as source, * from (${DUE_SUSPECTS} limit case when suspect.may_share then room else 1 end) d
        where row_id = suspect.row_id
          or ${MAY_SHARE_TRIAL} and (not state.takes_turns or ${groupAt('d.position')} = g.key)`)}
      ${NOTE_LEASED}
      state.trial := suspect.position;
      state.retries_had_turn := true;
      if state.takes_turns then
        state := weir.save_groups(sub, state, array[weir.note_group_took(sub, g, now, got.count)], false);
      end if;
    end if;
  end if;
  state.next_trial := ${earliestDue("''", String(SUSPECTS_LANE), 'state.next_trial')};
end $$;`;
