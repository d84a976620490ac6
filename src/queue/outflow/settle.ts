import type { ReleaseOptions } from '../../protocol/messages.js';
import { FAILURES_BEFORE_PROBING } from './endpoint.js';

const DRAIN_WINDOW_MS = 10_000;

/** `url` is the webhook whose answer it is. */
export type Settlement = { url?: string } & (
  | { action: 'ack' }
  | { action: 'release'; ms?: number; hold?: ReleaseOptions['hold'] }
  | { action: 'extend'; ms: number | undefined }
  | { action: 'nack'; ms: number | undefined; reason: string; dead?: boolean }
  /** A webhook request failed: a nack that also counts against the endpoint. */
  | { action: 'fail'; reason: string; answered?: boolean }
  /** The endpoint asked for time: a release that suspends the subscription for `ms`. */
  | { action: 'defer'; ms: number; reason: string }
  /** The endpoint is gone: a release that pauses the subscription. */
  | { action: 'pause'; reason: string }
);

/** `positions` is an int8multirange. */
export type SettleOrder = Settlement & { lease: number; positions: string };

export interface SettleOutcome {
  /** For each order, the positions that its lease still held, as an int8multirange. */
  held: string[];
  /** Waiting receivers may now get something, or get it sooner. */
  wake: boolean;
}

/** Lock: delivery. weir.exchange is the caller, and pins the plans. */
export const settleRoutines = `
-- Removes acknowledged messages, and keeps a count of them over roughly the last window, from which senders are told
-- when to come back.
create or replace function weir.acknowledge(sub weir.subscription, state weir.delivery_state, p_positions int8multirange)
returns weir.delivery_state language plpgsql as $$
declare
  since_ms constant bigint := state.clock_at - state.drain_since;
  removed_before constant bigint := state.removed;
begin
  state := weir.remove_messages(sub, state, p_positions, true);
  if since_ms > 2 * ${DRAIN_WINDOW_MS} then
    state.drain_count := case when since_ms > 4 * ${DRAIN_WINDOW_MS} then 0 else state.drain_count * ${DRAIN_WINDOW_MS} / since_ms end;
    state.drain_since := state.clock_at - case when state.drain_count > 0 then ${DRAIN_WINDOW_MS} else 0 end;
  end if;
  state.drain_count := state.drain_count + state.removed - removed_before;
  state.acknowledged := state.acknowledged + state.removed - removed_before;
  if p_positions @> state.trial then state.trial := null; end if;
  return state;
end $$;

-- The caller saves the state if it has changed.
create or replace function weir.settle_leases(
  sub weir.subscription, before weir.delivery_state, p_orders json,
  out state weir.delivery_state, out changed boolean, out paused boolean, out outcome json
) language plpgsql as $$
declare
  now bigint;
  wake boolean := false;
  o record;
  leased record;
  -- The part of a lease that one order settles.
  part weir.lease;
  acked int8multirange := '{}';
  order_held int8multirange;
  held text[] := '{}';
begin
  state := weir.set_clock(before);
  now := state.clock_at;
  changed := false;
  for o in
    -- What an endpoint said counts against the subscription only while it is still the subscription's endpoint.
    select *, url = sub.webhook->>'url' as current from json_to_recordset(p_orders) as (
      lease bigint, positions int8multirange, action text, ms bigint, reason text, url text, dead boolean, hold text,
      answered boolean)
  loop
    order_held := '{}';
    for leased in select ctid, l as row from weir.lease l where id = o.lease and positions && o.positions loop
      part := leased.row;
      continue when part.subscription <> sub.id or part.expires_at <= now;
      if part.positions <@ o.positions then
        delete from weir.lease where ctid = leased.ctid;
      else
        update weir.lease set positions = positions - o.positions where ctid = leased.ctid;
        part.positions := part.positions * o.positions;
      end if;
      changed := true;
      order_held := order_held + part.positions;

      if o.action = 'ack' then
        acked := acked + part.positions;
        state.endpoint_failures := 0;
        if sub."retainMs" > 0 then state := weir.retain(sub, state, part); end if;
      elsif o.action = 'extend' then
        part.lease_ms := coalesce(o.ms, sub."leaseMs");
        part.expires_at := now + part.lease_ms;
        insert into weir.lease values (part.*);
        wake := wake or part.expires_at < state.next_expiry;
        state.next_expiry := least(state.next_expiry, part.expires_at);
      elsif o.action in ('nack', 'fail') then
        state := weir.nack(sub, state, part, o.ms, o.reason, o.dead);
        if o.action = 'fail' and o.current then
          state := weir.note_endpoint_failure(sub, state, now, part.attempt, weir.count_positions(part.positions), o.answered);
        end if;
        wake := true;
      else
        state := weir.release(sub, state, part, case when o.action = 'release' or o.current then o.ms end,
          case when o.action = 'defer' then 'subscription' else o.hold end);
        state.last_error := coalesce(o.reason, state.last_error);
        if o.action = 'pause' and o.current then
          update weir.subscription s set paused = true where id = sub.id returning s.paused into paused;
        end if;
        wake := true;
      end if;
    end loop;
    held := held || order_held::text;
  end loop;

  if not isempty(acked) then
    state := weir.acknowledge(sub, state, acked);
    wake := wake or before.in_flight >= weir.max_in_flight(sub) or before.endpoint_failures >= ${FAILURES_BEFORE_PROBING}
      or state.trial is distinct from before.trial or state.next_turn is distinct from before.next_turn;
  end if;
  if not changed then
    -- "Stale" rests on an earlier commit, which a failover must not undo.
    perform weir.await_standby();
  elsif state.in_flight = 0 then
    state.next_expiry := null;
  end if;
  outcome := json_build_object('held', held, 'wake', wake);
end $$;`;
