import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';
import { HISTORY_MS } from '../../protocol/statistics.js';
import { COARSE_STEP_MS, FINE_HISTORY_MS, FINE_STEP_MS, MINUTE_MS } from './steps.js';

/** Each subscription `s` with its current `intake` and `state`. */
export const QUEUE_STATES = `weir.subscription s,
  lateral (select * from weir.intake_state where subscription = s.id order by version desc limit 1) intake,
  lateral (select * from weir.delivery_state where subscription = s.id order by version desc limit 1) state`;

/** The sample that holds at a time. */
export const sampleAt = (subscription: string, time: string): string =>
  `(select * from weir.queue_sample where subscription = ${subscription} and at <= ${time} order by at desc limit 1)`;

/** They take no lock that intake or delivery takes. */
export const sampleRoutines = `
create or replace function weir.tidy_samples(p_tick bigint, p_last_tidied bigint) returns void language plpgsql as $$
declare
  queue integer := 0;
  thin_from constant bigint := p_last_tidied - ${FINE_HISTORY_MS + 2 * COARSE_STEP_MS};
  thin_to constant bigint := p_tick - ${FINE_HISTORY_MS + COARSE_STEP_MS};
  keep_from bigint;
begin
  loop
    select subscription into queue from weir.queue_sample where subscription > queue order by subscription limit 1;
    exit when not found;
    if not exists (select from weir.subscription where id = queue) then
      delete from weir.queue_sample where subscription = queue;
      continue;
    end if;
    select at into keep_from from ${sampleAt('queue', `p_tick - ${HISTORY_MS + 2 * COARSE_STEP_MS}`)} oldest;
    delete from weir.queue_sample where subscription = queue and at < keep_from;
    -- Of each coarse step only the last sample stays: it is the one that holds at the step's end.
    delete from weir.queue_sample where ctid = any(array(
      select ctid from (
        select ctid, at, lead(at) over (order by at) as next from weir.queue_sample
        where subscription = queue and at between thin_from and thin_to) recent
      where (at - 1) / ${COARSE_STEP_MS} = (next - 1) / ${COARSE_STEP_MS}));
  end loop;
  delete from weir.sender_sample where step_ms = ${FINE_STEP_MS} and at < p_tick - ${2 * MINUTE_MS};
  delete from weir.sender_sample where step_ms = ${MINUTE_MS} and at < p_tick - ${HISTORY_MS + MINUTE_MS};
end $$;

-- Whichever instance comes first in a step samples the queues that have changed. Returns the time to the next step.
create or replace function weir.sample_queues(p_now bigint) returns integer language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  tick constant bigint := p_now - p_now % ${FINE_STEP_MS};
  last weir.sampler;
begin
  select * into last from weir.sampler where sampled_at < tick for update skip locked;
  if found then
    insert into weir.queue_sample (
      subscription, at, stamp, length, in_flight, dead, oldest_published_at,
      accepted, rejected, dropped, delivered, acknowledged, failed)
    select s.id, tick, intake.version + state.version, intake.entered - state.removed, state.in_flight, state.dead,
      weir.oldest_published_at(intake, state),
      intake.entered, intake.rejected, intake.dropped, state.delivered, state.acknowledged, state.failed
    from ${QUEUE_STATES}
    where intake.version + state.version <> coalesce((select stamp from ${sampleAt('s.id', 'tick')} latest), 0);
    if tick - last.tidied_at >= ${MINUTE_MS} then
      perform weir.tidy_samples(tick, last.tidied_at);
      last.tidied_at := tick;
    end if;
    update weir.sampler set sampled_at = tick, tidied_at = last.tidied_at;
  end if;
  return greatest(0, tick + ${FINE_STEP_MS} - weir.now_ms());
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
