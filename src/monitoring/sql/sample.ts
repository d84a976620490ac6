import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import { type Counter, COUNTERS, HISTORY_MS } from '../../protocol/statistics.js';
import { currentState } from '../../queue/queue-state.js';
import { QUEUES_A_PAGE } from '../pages.js';
import { COARSE_STEP_MS, FINE_HISTORY_MS, FINE_STEP_MS, MINUTE_MS } from './steps.js';

/** Each subscription `s` with its current `intake` and `state`. */
export const QUEUE_STATES = `weir.subscription s,
  lateral (${currentState('intake', 's.id')}) intake,
  lateral (${currentState('delivery', 's.id')}) state`;

/** For each counter, its column in `weir.queue_sample` and its total in `QUEUE_STATES`. */
export const COUNTER_SQL: Record<Counter, { column: string; total: string }> = {
  accepted: { column: 'accepted', total: 'intake.entered' },
  rejected: { column: 'rejected', total: 'intake.rejected' },
  dropped: { column: 'dropped', total: 'intake.dropped' },
  delivered: { column: 'delivered', total: 'state.delivered' },
  acknowledged: { column: 'acknowledged', total: 'state.acknowledged' },
  failed: { column: 'failed', total: 'state.failed' },
  replaced: { column: 'replaced', total: 'state.replaced' },
  agedOut: { column: 'aged_out', total: 'state.aged_out' },
};

/** Samples later than this were taken before the clock stepped back. They would hide new ones until it caught up. */
const future = (tick: string): string => `greatest(${tick}, weir.now_ms()) + ${MINUTE_MS}`;

/** The sample that holds at a time. */
export const sampleAt = (subscription: string, time: string): string =>
  `(select * from weir.queue_sample where subscription = ${subscription} and at <= ${time} order by at desc limit 1)`;

/** What is left to do of a step, for `weir.sample_page`. */
export interface SamplingStep {
  tick: number;
  /** Null unless this step also tidies. */
  lastTidied: number | null;
  /** Null if nothing is left, or if another instance has taken the step. */
  afterId: number | null;
  nextStepInMs: number;
}

/** They take no lock that intake or delivery takes. */
export const sampleRoutines = `
-- Tidies the samples of the queues whose ids are above p_after and at most p_through.
create or replace function weir.tidy_samples(p_tick bigint, p_last_tidied bigint, p_after integer, p_through integer)
returns void language plpgsql as $$
declare
  queue integer := p_after;
  thin_from constant bigint := p_last_tidied - ${FINE_HISTORY_MS + 2 * COARSE_STEP_MS};
  thin_to constant bigint := p_tick - ${FINE_HISTORY_MS + COARSE_STEP_MS};
  future constant bigint := ${future('p_tick')};
  keep_from bigint;
begin
  loop
    select subscription into queue from weir.queue_sample where subscription > queue order by subscription limit 1;
    exit when not found or queue > p_through;
    if not exists (select from weir.subscription where id = queue) then
      delete from weir.queue_sample where subscription = queue;
      continue;
    end if;
    delete from weir.queue_sample where subscription = queue and at > future;
    select at into keep_from from ${sampleAt('queue', `p_tick - ${HISTORY_MS + 2 * COARSE_STEP_MS}`)} oldest;
    delete from weir.queue_sample where subscription = queue and at < keep_from;
    -- Of each coarse step only the last sample stays: it is the one that holds at the step's end.
    delete from weir.queue_sample where ctid = any(array(
      select ctid from (
        select ctid, at, lead(at) over (order by at) as next from weir.queue_sample
        where subscription = queue and at between thin_from and thin_to) recent
      where (at - 1) / ${COARSE_STEP_MS} = (next - 1) / ${COARSE_STEP_MS}));
  end loop;
end $$;

-- Samples those of a page of queues that have changed. Returns the page's last id, or null after the last page.
create or replace function weir.sample_page(p_tick bigint, p_last_tidied bigint, p_after integer) returns integer
language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  last_id constant integer := (
    select id from weir.subscription where id > p_after order by id offset ${QUEUES_A_PAGE - 1} limit 1);
  through constant integer := coalesce(last_id, ${2 ** 31 - 1});
begin
  if p_last_tidied is not null then perform weir.tidy_samples(p_tick, p_last_tidied, p_after, through); end if;
  insert into weir.queue_sample (
    subscription, at, stamp, length, in_flight, dead, oldest_published_at,
    ${COUNTERS.map((counter) => COUNTER_SQL[counter].column).join(', ')})
  select s.id, p_tick, intake.version + state.version, intake.entered - state.removed, state.in_flight, state.dead,
    weir.oldest_published_at(intake, state),
    ${COUNTERS.map((counter) => COUNTER_SQL[counter].total).join(', ')}
  from ${QUEUE_STATES} left join lateral (
    select at, stamp from weir.queue_sample where subscription = state.subscription order by at desc limit 1) latest on true
  -- If a later step has overtaken this one, newer totals at an older time would make a rate negative.
  where s.id > p_after and s.id <= through and coalesce(latest.at, 0) < p_tick
    and intake.entered + intake.rejected + intake.dropped > 0 and intake.version + state.version <> coalesce(latest.stamp, 0);
  return last_id;
end $$;

-- Whichever instance comes first in a step takes it, and samples its first page.
create or replace function weir.sample_queues(p_now bigint) returns json language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  tick constant bigint := p_now - p_now % ${FINE_STEP_MS};
  future constant bigint := ${future('tick')};
  last weir.sampler;
  last_tidied bigint;
  after_id integer;
begin
  select * into last from weir.sampler where sampled_at < tick or sampled_at > future for update skip locked;
  if found then
    if tick - last.tidied_at >= ${MINUTE_MS} or last.sampled_at > future then
      last_tidied := last.tidied_at;
      last.tidied_at := tick;
      delete from weir.sender_sample where step_ms in (${FINE_STEP_MS}, ${MINUTE_MS}) and at > future;
      delete from weir.sender_sample where step_ms = ${FINE_STEP_MS} and at < tick - ${2 * MINUTE_MS};
      delete from weir.sender_sample where step_ms = ${MINUTE_MS} and at < tick - ${HISTORY_MS + MINUTE_MS};
    end if;
    after_id := weir.sample_page(tick, last_tidied, 0);
    update weir.sampler set sampled_at = tick, tidied_at = last.tidied_at;
  end if;
  return json_build_object('tick', tick, 'lastTidied', last_tidied, 'afterId', after_id,
    'nextStepInMs', greatest(0, tick + ${FINE_STEP_MS} - weir.now_ms()));
end $$;

-- Rows are locked in one order, so that instances that add at once cannot deadlock.
create or replace function weir.add_sender_counts(p_now bigint, p_counts json) returns void language sql as $$
  insert into weir.sender_sample as stored (step_ms, at, message_type, sender, outcome, messages)
  select step_ms, p_now - p_now % step_ms, c."messageType", c.sender, c.outcome, c.messages
  from unnest(array[${FINE_STEP_MS}, ${MINUTE_MS}]) step_ms,
    json_to_recordset(p_counts) c("messageType" text, sender text, outcome text, messages bigint)
  order by 1, 3, 4, 5
  on conflict (step_ms, at, message_type, sender, outcome) do update set messages = stored.messages + excluded.messages
$$;`;
