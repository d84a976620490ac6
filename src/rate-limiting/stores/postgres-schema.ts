/** The first half of the store's advisory locks, 'WrRL', which no other part of Weir uses. */
const LOCK_CLASS = 0x5772524c;
/** Keys share this many locks, so that no load can fill the server's lock table. */
const LOCK_STRIPES = 4096;
const NOW_MS = 'floor(extract(epoch from clock_timestamp()) * 1000)::bigint';

export const IS_INSTALLED = `
select to_regclass('weir.rate_limits') is not null and to_regproc('weir.swap_rate_limits_v1') is not null as installed`;

/**
 * The swap takes its locks in ascending order and reads only afterwards, in a later statement and so with a
 * later snapshot. A comparison alone takes no lock and writes nothing. `expires_at` has no index, which keeps
 * updates in their page.
 */
export const INSTALL = `
do $install$ begin
  perform pg_advisory_xact_lock(${LOCK_CLASS}, -1);
  if to_regnamespace('weir') is null then create schema if not exists weir; end if;

  create table if not exists weir.rate_limits (
    key text collate "C" primary key,
    state text collate "C" not null,
    expires_at bigint not null
  ) with (fillfactor = 70);

  create or replace function weir.swap_rate_limits_v1(
    keys text[], groups int[], expected text[], next text[], expiries bigint[], claims text[],
    not_before bigint, not_after bigint
  ) returns text language plpgsql
  set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan
  as $swap$
  declare
    now_ms bigint;
    in_time boolean;
    failed int[];
    mismatches json;
    claimed_keys text[];
    claimed_states text[];
  begin
    perform pg_advisory_xact_lock(${LOCK_CLASS}, stripe) from (
      select distinct hashtext(s.key) & ${LOCK_STRIPES - 1} as stripe
      from unnest(keys, next, claims) as s(key, state, claim)
      where s.state is not null or s.claim <> '' order by 1
    ) stripes;
    now_ms := ${NOW_MS};
    in_time := now_ms between not_before and not_after;

    select array_agg(grp), json_agg(json_build_array(n - 1, coalesce(claimed, actual))),
           array_agg(key) filter (where claimed is not null), array_agg(claimed) filter (where claimed is not null)
    into failed, mismatches, claimed_keys, claimed_states
    from (
      select s.*, coalesce(r.state, '') as actual,
        case when in_time and s.claim <> '' and (strpos(r.state, '|') = 0 or s.claim < split_part(r.state, '|', 2))
          then split_part(r.state, '|', 1) || '|' || s.claim end as claimed
      from unnest(keys, groups, expected, claims) with ordinality as s(key, grp, guess, claim, n)
      left join lateral (
        select state from weir.rate_limits where key = s.key and expires_at >= now_ms offset 0
      ) r on true
      where coalesce(r.state, '') <> s.guess
    ) mismatched;

    for i in 1..coalesce(cardinality(claimed_keys), 0) loop
      update weir.rate_limits set state = claimed_states[i] where key = claimed_keys[i];
    end loop;
    if in_time then
      insert into weir.rate_limits
      select key, state, expires_at from unnest(keys, next, expiries, groups) as s(key, state, expires_at, grp)
      where state is not null and (failed is null or grp <> all (failed))
      on conflict (key) do update set state = excluded.state, expires_at = excluded.expires_at;
    end if;
    return json_build_object('now', now_ms, 'mismatches', coalesce(mismatches, '[]'));
  end $swap$;
end $install$`;

export const SWAP = 'select weir.swap_rate_limits_v1($1, $2, $3, $4, $5, $6, $7, $8) as reply';

/** It skips locked rows, so it waits for nobody and cannot be part of a deadlock. */
export const SWEEP = `
with clock as (select ${NOW_MS} as now_ms),
gone as (
  delete from weir.rate_limits where key = any (array(
    select key from weir.rate_limits where expires_at < (select now_ms from clock) limit $1 for update skip locked
  )) returning 1
)
select count(*)::text as deleted, case when count(*) < $1 then (
  select min(expires_at) - (select now_ms from clock) from weir.rate_limits
  where expires_at >= (select now_ms from clock)
) end::text as due_in_ms from gone`;
