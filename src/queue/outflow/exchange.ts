import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import type { SubscriptionRef } from '../../protocol/settings.js';
import { type ClaimOutcome, type ClaimRequest, LEASED_COLUMNS, type LeasedRow } from './claim.js';
import type { SettleOrder, SettleOutcome } from './settle.js';

// Locks are held until the answer has been sent, so an answer must fit the socket's buffer: a frozen instance would
// otherwise hold them for as long as it stays frozen. Messages beyond this are read afterwards.
const INLINE_BYTES = 48 * 1024;

/** One visit to a queue: it settles leases, then claims messages, or does either alone. */
export type Exchange = SubscriptionRef & { orders?: SettleOrder[] } & Partial<ClaimRequest>;

/**
 * The exchange number `n` has a row with its outcomes, then one for each message that fits the answer. It has no row
 * if its lock was taken, and one without an outcome if there is no such subscription.
 */
export type ExchangeRow = LeasedRow & {
  n: number;
  settled: SettleOutcome | null;
  outcome: ClaimOutcome | null;
};

/** Locks: the delivery lock of each queue. Waiting for one while holding others could deadlock, so only a lone exchange may. */
export const exchangeRoutine = `
create or replace function weir.exchange(p_exchanges json, p_wait_ms integer)
returns table (n integer, settled json, outcome json, ${LEASED_COLUMNS}) language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  e record;
  sub weir.subscription;
  state weir.delivery_state;
  unsaved boolean;
  result record;
  inline_bytes integer := ${INLINE_BYTES};
begin
  n := -1;
  for e in select * from json_to_recordset(p_exchanges) as (
    client text, "messageType" text, orders json,
    max integer, "maxBytes" integer, lease bigint, "leaseMs" integer, "forWebhook" boolean, "waitedMs" bigint,
    reserve boolean, admitted boolean)
  loop
    n := n + 1;
    continue when not weir.lock_delivery(e.client, e."messageType", p_wait_ms);
    settled := null;
    outcome := null;
    select * into sub from weir.subscription where "messageType" = e."messageType" and client = e.client;
    if not found then
      return next;
      continue;
    end if;

    state := weir.read_delivery(sub.id);
    unsaved := false;
    if e.orders is not null then
      result := weir.settle_leases(sub, state, e.orders);
      state := result.state;
      unsaved := result.changed;
      settled := result.outcome;
      if result.paused then sub.paused := true; end if;
    end if;
    if e.lease is null then
      if unsaved then state.version := weir.write_delivery(state); end if;
      return next;
      continue;
    end if;

    result := weir.claim(
      sub, state, unsaved, e.max, e."maxBytes", e.lease, e."leaseMs", e."forWebhook", e."waitedMs", e.reserve, e.admitted);
    outcome := result.outcome;
    return next;
    continue when result.bytes not between 1 and inline_bytes;
    inline_bytes := inline_bytes - result.bytes;
    return query select exchange.n, null::json, null::json, * from weir.leased_messages(sub.id, e.lease);
  end loop;
end $$;

-- For the messages that were too many or too large to come with their claims. It takes no lock.
-- The first lease's number is null, which costs nothing to send.
create or replace function weir.read_leases(p_subscriptions integer[], p_leases bigint[])
returns table (n integer, ${LEASED_COLUMNS}) language plpgsql stable ${INDEX_PLANS_ONLY} as $$
begin
  for i in 1..cardinality(p_leases) loop
    return query select nullif(i - 1, 0), * from weir.leased_messages(p_subscriptions[i], p_leases[i]);
  end loop;
end $$;`;
