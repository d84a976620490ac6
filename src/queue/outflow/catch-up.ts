import { LANE_SPAN, LANES, PRIORITY_LANES } from '../lanes.js';

/** The first step of a claim, a sweep, a purge or a redrive. The caller holds the delivery lock. */
export const catchUpRoutines = `
-- A publish cannot lower next_due without the delivery lock, so delivery looks at each delayed message once itself.
create or replace function weir.notice_delays(intake weir.intake_state, state weir.delivery_state)
returns weir.delivery_state language plpgsql stable as $$
begin
  if state.takes_turns then return state; end if;
  for l in ${PRIORITY_LANES + 1}..${LANES} loop
    continue when state.cursors[l] is not distinct from intake.heads[l];
    state.next_due[l - ${PRIORITY_LANES}] := least(state.next_due[l - ${PRIORITY_LANES}], (
      select min(due_at) from (
        select due_at from weir.due where subscription = state.subscription
          and position between l * ${LANE_SPAN} + state.cursors[l] + 1 and l * ${LANE_SPAN} + intake.heads[l]
        order by position) unseen));
    state.cursors[l] := intake.heads[l];
  end loop;
  return state;
end $$;

-- Brings a queue up to the present: its clock, its new and replaced messages, its expired leases and its messages' ages.
create or replace function weir.catch_up(
  sub weir.subscription, intake weir.intake_state, state weir.delivery_state, p_lease_ms integer
) returns weir.delivery_state language plpgsql as $$
declare
  replacing constant bytea[] := state.replacing;
begin
  state := weir.set_clock(state);
  if state.takes_turns then
    if state.absorbed < intake.entered then state := weir.absorb_arrivals(sub, intake, state); end if;
  elsif state.cursors[${PRIORITY_LANES + 1}:] <> intake.heads[${PRIORITY_LANES + 1}:] then
    state := weir.notice_delays(intake, state);
  end if;
  if replacing is not null then
    state.replacing := null;
    if sub."keepLatest" then state := weir.replace_older(sub, state, replacing); end if;
  end if;
  if weir.should_check_leases(state, p_lease_ms) then state := weir.expire_leases(sub, state); end if;
  if sub."maxAgeMs" is not null then state := weir.age_out(sub, intake, state); end if;
  return state;
end $$;`;
