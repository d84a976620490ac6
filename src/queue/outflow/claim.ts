import { LIMITS } from '../../protocol/limits.js';
import type { WebhookSetting } from '../../protocol/settings.js';
import { type MessageRow, MARKS, SELECTORS, type Selectors } from '../stored-message.js';
import { FAILURES_BEFORE_PROBING } from './endpoint.js';

const ROW_OVERHEAD_BYTES = 64;
const MIN_WEBHOOK_LEASE_MS = 1000;

export const LEASED_COLUMNS =
  'attempt integer, "position" bigint, id uuid, published_at bigint, envelope text, body bytea, marks integer';

/** Lock: delivery. weir.exchange is the caller, and pins the plans. */
export const claimRoutines = `
-- The messages come in delivery order, because each run is read by a scan of its own. With "=" for the lease's
-- subscription, the planner could walk all of that subscription's leases by their expiry. Callers inline this query.
create or replace function weir.leased_messages(p_subscription integer, p_lease bigint)
returns table (${LEASED_COLUMNS}) language sql stable as $$
  select run.attempt, m.* from (
    select l.attempt, span from weir.lease l, unnest(l.positions) span
    where l.id = p_lease and l.subscription is not distinct from p_subscription
    order by weir.priority_lane(lower(span)), lower(span)
  ) run, lateral (
    select m.position, m.id, m.published_at, m.envelope, m.body, ${MARKS} from weir.message m
    where m.subscription = p_subscription and m.position >= lower(run.span) and m.position < upper(run.span)
    order by m.position
  ) m
$$;

-- Fills the claim with one suspect, or with other messages. While both wait, they take turns.
create or replace function weir.take(
  sub weir.subscription, intake weir.intake_state, inout state weir.delivery_state, inout t weir.taking, p_probing boolean
) language plpgsql as $$
declare
  trial_due constant boolean := state.trial is null and (state.next_trial <= state.clock_at) is true;
  result record;
begin
  if trial_due and not state.retries_had_turn then
    result := weir.take_trial(sub, state, t);
    state := result.state;
    t := result.t;
    if t.taken > 0 then return; end if;
  end if;
  if state.takes_turns then
    result := weir.take_turns(sub, state, t);
  else
    -- A probe prefers a new message: those that the endpoint cannot digest must not pass for an outage.
    result := weir.take_by_priority(sub, intake, state, t, p_probing);
  end if;
  state := result.state;
  t := result.t;
  if trial_due then state.retries_had_turn := false; end if;
end $$;

-- Leases the least of what is asked for, the free slots and the permits, and saves the state. p_unsaved says that the
-- state which it is given already differs from the stored one.
create or replace function weir.claim(
  sub weir.subscription, before weir.delivery_state, p_unsaved boolean, p_max integer, p_max_bytes integer, p_lease bigint,
  p_lease_ms integer, p_for_webhook boolean, p_waited_ms bigint, p_reserve boolean, p_admitted boolean,
  out outcome json, out bytes bigint
) language plpgsql as $$
declare
  intake constant weir.intake_state := weir.read_intake(sub.id);
  probing constant boolean := before.endpoint_failures >= ${FAILURES_BEFORE_PROBING};
  lease_ms constant integer :=
    greatest(coalesce(p_lease_ms, sub."leaseMs"), case when p_for_webhook then ${MIN_WEBHOOK_LEASE_MS} end);
  -- Admitting takes the intake lock, which a claim must not hold through its commit. So the caller does it.
  admit_first constant boolean := intake.reserved > 0 and p_admitted is not true and weir.awaits_admission(sub."messageType");
  state weir.delivery_state;
  now bigint;
  slots bigint;
  permits bigint;
  permits_at bigint;
  next_permit_at bigint;
  t weir.taking;
  result record;
  ready_at bigint;
begin
  state := weir.catch_up(sub, intake, before, lease_ms);
  now := state.clock_at;
  slots := case
    when admit_first then 0
    when sub.paused or state.suspended_until > now or (p_for_webhook and sub.webhook is null) then 0
    else greatest(0, case when probing then 1 else weir.max_in_flight(sub) end - state.in_flight)
  end;
  permits_at := now;
  if sub."rateLimit" is not null then
    if p_reserve then permits_at := weir.full_catch_up_at(sub."rateLimit", state.rate_usage, now, p_waited_ms); end if;
    result := weir.spend_permits(sub."rateLimit", state.rate_usage, permits_at, p_waited_ms, 0);
    permits := result.permits;
    next_permit_at := result.next_at;
  end if;
  -- The receiver's time starts when the permits are due.
  t := row(p_lease, lease_ms + permits_at - now, least(p_max, slots, permits), least(p_max_bytes, ${LIMITS.batchBytes}),
    0, 0, 0, false);

  if t.room > 0 and not state.overdue and state.replacing is null then
    if state.takes_turns and state.next_trial is not null then state := weir.recall_suspect(sub, state); end if;
    result := weir.take(sub, intake, state, t, probing);
    state := result.state;
    t := result.t;
  end if;
  if t.taken > 0 then
    state.in_flight := state.in_flight + t.taken;
    state.delivered := state.delivered + t.taken;
    state.next_expiry := least(state.next_expiry, now + t.lease_ms);
    if permits is not null then
      result := weir.spend_permits(sub."rateLimit", state.rate_usage, permits_at, p_waited_ms, t.taken);
      next_permit_at := result.next_at;
      state.rate_usage := result.usage;
      state.next_permit_at := case when result.permits = 0 then next_permit_at end;
    end if;
  end if;
  state.version := case when p_unsaved or t.taken > 0 then weir.write_delivery(state) else weir.save_if_changed(before, state) end;

  ready_at := weir.ready_at(intake, state);
  bytes := t.bytes + t.taken * ${ROW_OVERHEAD_BYTES};
  outcome := json_build_object(
    'subscription', sub.id, 'stamp', intake.version + state.version, 'now', now, 'clockOffset', state.clock_offset,
    'leaseMs', lease_ms, 'taken', t.taken, 'bytes', bytes,
    'backlog', coalesce(ready_at <= now, false), 'slotsLeft', t.taken < slots,
    'wakeAt', least(state.next_expiry, case
      when state.suspended_until > now then state.suspended_until when ready_at > now then ready_at end),
    'selectors', case when state.takes_turns then ${SELECTORS} end,
    'webhook', case when p_for_webhook then sub.webhook end,
    'admitFirst', admit_first, 'nextPermitAt', next_permit_at, 'earlyByMs', permits_at - now,
    'uniformPerMs', weir.uniform_per_ms(sub."rateLimit"));
end $$;`;

export interface ClaimRequest {
  max: number;
  /** Of bodies. A claim takes its first message whatever its size. */
  maxBytes?: number | undefined;
  lease: number;
  leaseMs: number | undefined;
  forWebhook: boolean;
  /** How long this instance has had receivers waiting for the rate. A uniform rate makes up for some of that. */
  waitedMs: number;
  /** The claim may take a uniform rate's permits a little before they are due. Its messages must then wait for them. */
  reserve: boolean;
  /** The transactions that had committed when its pulls began have been admitted. */
  admitted?: boolean;
}

export interface ClaimOutcome {
  subscription: number;
  /** Changes whenever the queue or its settings do. */
  stamp: number;
  /** By the queue's clock, which is `clockOffset` ahead of the database's. */
  now: number;
  clockOffset: number;
  leaseMs: number;
  taken: number;
  /** Of the messages taken. */
  bytes: number;
  /** By this process's `performance.now()`. The lease lasts at least `leaseMs` from then. */
  askedAt: number;
  /** Messages are still ready, limits aside. */
  backlog: boolean;
  slotsLeft: boolean;
  /** It took nothing, because the outbox has messages of a transaction that has ended. */
  admitFirst: boolean;
  /** When time alone may make a message deliverable. */
  wakeAt: number | null;
  selectors: Selectors | null;
  webhook: Required<WebhookSetting> | null;
  /** Null without a rate. */
  nextPermitAt: number | null;
  /** How long its messages must wait for the permits that it reserved. */
  earlyByMs: number;
  /** The permits that fall due in a millisecond. Null unless the rate is uniform. */
  uniformPerMs: number | null;
}

export function waitsForSlots({ backlog, slotsLeft }: ClaimOutcome): boolean {
  return backlog && !slotsLeft;
}

export type LeasedRow = MessageRow & { attempt: number };
