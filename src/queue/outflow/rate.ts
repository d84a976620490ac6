import { CATCH_UP_MS } from '../../rate-limiting/core/policy.js';

/** A sliding window counts in this many slices, and each slice counts until its last moment has left the window. */
const SLICES = 32;
const MAX_RESERVED_MS = 40;
/** At a high rate a permit is nearly always due, though receivers spend their time waiting for the next. */
export const JUST_RAN_OUT_MS = 100;

/**
 * The rates of subscriptions and groups are worked out here, under the delivery lock, so that they are exact for any
 * number of instances at any distance. A test holds this to the limiter's own arithmetic.
 * A bucket's usage is [time, debt]. A window's is [end, count] for each of its slices.
 */
export const rateRoutines = `
-- Spends p_cost permits, and says how many are left, when the next is due, and when the usage no longer matters.
create or replace function weir.spend_permits(
  p_setting jsonb, p_usage bigint[], p_now bigint, p_waited_ms bigint, p_cost bigint,
  out usage bigint[], out permits bigint, out next_at bigint, out rests_at bigint
) language plpgsql immutable as $$
declare
  algorithm constant text := coalesce(p_setting->>'algorithm', 'fixed-window');
  allowed constant bigint := p_setting->'limit';
  interval_ms constant bigint := coalesce((p_setting->>'intervalMs')::bigint, 1000);
  capacity bigint;
  debt bigint;
  slice_ms bigint;
  ends_at bigint;
begin
  if algorithm in ('uniform', 'token-bucket') then
    -- A permit adds interval_ms to the debt, and each millisecond repays "allowed".
    if algorithm = 'uniform' then
      capacity := interval_ms + case when allowed > interval_ms then allowed - 1 else 0 end;
      debt := -least(p_waited_ms, ${CATCH_UP_MS}) * allowed;
    else
      capacity := coalesce((p_setting->>'burst')::bigint, allowed) * interval_ms;
      debt := 0;
    end if;
    debt := greatest(debt, p_usage[2] - (p_now - p_usage[1])::numeric * allowed) + p_cost * interval_ms;
    usage := array[p_now, debt];
    permits := greatest(0, capacity - debt) / interval_ms;
    next_at := p_now + (greatest(0, debt + interval_ms - capacity) + allowed - 1) / allowed;
    rests_at := p_now + debt / allowed + 1;
    return;
  end if;

  usage := coalesce(p_usage, '{}');
  while usage[1] <= p_now loop usage := usage[3:]; end loop;
  if p_cost > 0 then
    slice_ms := greatest(1, interval_ms / ${SLICES});
    ends_at := case when algorithm = 'fixed-window' then coalesce(usage[1], p_now + interval_ms)
      else p_now - p_now % slice_ms + slice_ms - 1 + interval_ms end;
    if usage[cardinality(usage) - 1] is distinct from ends_at then usage := usage || array[ends_at, 0]; end if;
    usage[cardinality(usage)] := usage[cardinality(usage)] + p_cost;
  end if;
  permits := allowed;
  for n in 2..cardinality(usage) by 2 loop permits := permits - usage[n]; end loop;
  next_at := case when permits > 0 then p_now else usage[1] end;
  rests_at := usage[cardinality(usage) - 1];
end $$;

-- Null for any other algorithm.
create or replace function weir.uniform_per_ms(p_setting jsonb) returns float8 language sql immutable as $$
  select case when p_setting->>'algorithm' = 'uniform'
    then (p_setting->'limit')::float8 / coalesce((p_setting->>'intervalMs')::float8, 1000) end
$$;

-- When a uniform rate will have about as many permits as it ever gives at once, if that is soon; otherwise p_now.
-- Far from the database, a receiver that is given anything is away for two round trips. If each took the first permit
-- that fell due, all would soon be away together, and the permits after that would be lost.
create or replace function weir.full_catch_up_at(p_setting jsonb, p_usage bigint[], p_now bigint, p_waited_ms bigint)
returns bigint language plpgsql immutable as $$
declare
  wanted constant bigint := floor(weir.uniform_per_ms(p_setting) * least(p_waited_ms, ${CATCH_UP_MS}));
  due_at bigint;
begin
  if (wanted > 0) is not true then return p_now; end if;
  due_at := (weir.spend_permits(p_setting, p_usage, p_now, p_waited_ms, wanted - 1)).next_at;
  return case when due_at <= p_now + ${MAX_RESERVED_MS} then due_at else p_now end;
end $$;

-- What was used under one rate still counts under the next, up to all that the new one allows at once.
create or replace function weir.carry_usage(p_old jsonb, p_usage bigint[], p_new jsonb, p_now bigint) returns bigint[]
language plpgsql immutable as $$
declare
  used bigint;
begin
  if p_old = p_new or p_usage is null then return p_usage; end if;
  used := (weir.spend_permits(p_old, null, p_now, 0, 0)).permits - (weir.spend_permits(p_old, p_usage, p_now, 0, 0)).permits;
  return (weir.spend_permits(p_new, null, p_now, 0, least(used, (weir.spend_permits(p_new, null, p_now, 0, 0)).permits))).usage;
end $$;`;
