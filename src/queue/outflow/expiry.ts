import { SUSPECT, SUSPECTS_LANE } from './trials.js';

const EXPIRE_AT_ONCE = 2000;
/** Large messages that become dead letters take long to move. */
const EXPIRE_FOR_MS = 250;
/** An older earliest expiry is looked up again, so that searches from it do not walk over leases that are long gone. */
const STALE_EXPIRY_MS = 1000;
/** Receivers renew a lease after a third of it, so the leases of a worker that died all end within this time. */
const SAME_CRASH_MS = 'lease.lease_ms::bigint * 3 / 4';

/** Ends the leases that were not settled in time. trials.ts explains suspects. The caller holds the delivery lock. */
export const expiryRoutines = `
-- True if other messages were lost at about the same time, so that any of them may have been the cause.
create or replace function weir.expired_in_company(state weir.delivery_state, lease weir.lease) returns boolean
language plpgsql stable as $$
declare
  window_ms constant bigint := ${SAME_CRASH_MS};
begin
  return upper(lease.positions) - lower(lease.positions) > 1
    or coalesce(state.last_expired_at >= lease.expires_at - window_ms, false)
    or exists (
      select from weir.lease other
      where subscription = state.subscription and expires_at between lease.expires_at and lease.expires_at + window_ms);
end $$;

create or replace function weir.expire_lease(sub weir.subscription, state weir.delivery_state, lease weir.lease)
returns weir.delivery_state language plpgsql as $$
declare
  in_company constant boolean := weir.expired_in_company(state, lease);
  next weir.due;
begin
  if lease.positions @> state.trial then perform weir.note_lost_trial(sub, state); end if;
  state.last_expired_at := lease.expires_at;
  next.attempts := lease.attempt;
  next.last_error := 'The lease expired';
  -- The first expiry is most likely an ordinary crash, so it has no delay.
  next.due_at := state.clock_at + case when lease.suspicion > 0 then weir.backoff_ms(sub, lease.suspicion) else 0 end;
  next.suspicion := case when in_company and lease.attempt + 1 >= sub."maxAttempts"
    then greatest(lease.suspicion + 1, ${SUSPECT}) else lease.suspicion + 1 end;
  if next.suspicion >= ${SUSPECT} then next.lane := ${SUSPECTS_LANE}; end if;
  -- The verdict on an accused message waits until the leases that were lost with it have expired too.
  if lease.attempt > sub."maxAttempts" then next.due_at := greatest(next.due_at, lease.expires_at + ${SAME_CRASH_MS}); end if;
  -- A suspect that is lost beside other messages for the first time may be their victim.
  return weir.fail_attempt(sub, state, lease, next, 0,
    lease.attempt >= sub."maxAttempts" and (not in_company or lease.suspicion > ${SUSPECT}));
end $$;

-- The work is capped, so that a crowd of expired leases cannot hold the lock for long. next_expiry then stays in the past.
create or replace function weir.expire_leases(sub weir.subscription, state weir.delivery_state)
returns weir.delivery_state language plpgsql as $$
declare
  failed_before constant bigint := state.failed;
  started_at constant bigint := weir.now_ms();
  first record;
  lease weir.lease;
begin
  loop
    select ctid, expires_at into first from weir.lease where subscription = sub.id and expires_at >= state.next_expiry
    order by expires_at limit 1;
    state.next_expiry := first.expires_at;
    exit when (first.expires_at <= state.clock_at) is not true or state.failed - failed_before >= ${EXPIRE_AT_ONCE}
      or weir.now_ms() - started_at > ${EXPIRE_FOR_MS};
    delete from weir.lease where ctid = first.ctid returning * into lease;
    state := weir.expire_lease(sub, state, lease);
  end loop;
  return state;
end $$;

create or replace function weir.should_check_leases(state weir.delivery_state, p_lease_ms integer) returns boolean
language sql immutable as $$
  select state.next_expiry <= state.clock_at + greatest(0, p_lease_ms - ${STALE_EXPIRY_MS})
$$;`;
