import { UNCHANGED } from './swap.js';

/** The first half of the store's advisory locks, 'WrRL', which no other part of Weir uses. */
const LOCK_CLASS = 0x5772524c;
const NOW_MS = "floor(date_part('epoch', clock_timestamp()) * 1000)::bigint";

export const IS_INSTALLED = `
select to_regclass('weir.rate_limits') is not null and to_regproc('weir.swap_rate_limits_v1') is not null as swaps,
  to_regproc('weir.draw_rate_limits_v1') is not null and to_regproc('weir.write_rate_limits_v1') is not null as shortcuts`;

/**
 * The swap takes its locks in the order given, which is ascending, and reads only afterwards, in a later statement
 * and so with a later snapshot. It answers with the time, and a line for each mismatch. `expires_at` has no index,
 * which keeps updates in their page. `claim_lines` holds precedences: a released function's parameters keep their names.
 */
export const INSTALL_SWAP = String.raw`
do $install$ begin
  perform pg_advisory_xact_lock(${LOCK_CLASS}, -1);
  if to_regnamespace('weir') is null then create schema if not exists weir; end if;

  create table if not exists weir.rate_limits (
    key text collate "C" primary key,
    state text collate "C" not null,
    expires_at bigint not null
  ) with (fillfactor = 70);

  create or replace function weir.swap_rate_limits_v1(
    locks int[], key_lines text, expected_lines text, next_lines text, expiries bigint[], groups int[],
    claim_lines text, not_before bigint, not_after bigint
  ) returns text language plpgsql
  set enable_seqscan = off set enable_bitmapscan = off set enable_mergejoin = off set enable_hashjoin = off
  set jit = off set plan_cache_mode = force_generic_plan
  as $swap$
  declare
    stripe int;
    locked text;
    now_ms bigint;
    in_time boolean;
    keys text[];
    expected text[];
    nexts text[];
    written bigint[];
    failed bigint[];
    mismatches text;
    marked_keys text[];
    marked_states text[];
  begin
    foreach stripe in array locks loop
      locked := pg_advisory_xact_lock(${LOCK_CLASS}, stripe);
    end loop;
    now_ms := ${NOW_MS};
    in_time := now_ms between not_before and not_after;

    -- Most often every key exists, stands alone and was guessed right, and one update is all it takes.
    if in_time and cardinality(expiries) = 1 and next_lines <> '${UNCHANGED}' then
      update weir.rate_limits set state = next_lines, expires_at = expiries[1]
      where key = key_lines and state = expected_lines;
      if found then return now_ms; end if;
    end if;
    keys := string_to_array(key_lines, E'\n');
    expected := string_to_array(expected_lines || E'\n', E'\n');
    nexts := string_to_array(next_lines || E'\n', E'\n');
    if in_time and cardinality(expiries) > 1 and groups is null then
      with updated as (
        update weir.rate_limits r set state = s.next, expires_at = s.expires_at
        from unnest(keys, expected, nexts, expiries) with ordinality as s(key, guess, next, expires_at, n)
        where r.key = s.key and r.state = s.guess and s.guess <> '' and s.next <> '${UNCHANGED}'
        returning s.n
      ) select array_agg(n) into written from updated;
      if cardinality(written) = cardinality(keys) then return now_ms; end if;
      for i in 1..coalesce(cardinality(written), 0) loop
        keys[written[i]] := null;
      end loop;
    end if;

    select array_agg(coalesce(nullif(grp, 0), -n)), string_agg(n - 1 || ' ' || coalesce(marked, actual), E'\n'),
           array_agg(key) filter (where marked is not null), array_agg(marked) filter (where marked is not null)
    into failed, mismatches, marked_keys, marked_states
    from (
      select s.*, coalesce(r.state, '') as actual,
        case when in_time and s.precedence <> '' and (strpos(r.state, '|') = 0 or s.precedence < split_part(r.state, '|', 2))
          then split_part(r.state, '|', 1) || '|' || s.precedence end as marked
      from unnest(keys, groups, expected, string_to_array(claim_lines, E'\n'))
        with ordinality as s(key, grp, guess, precedence, n)
      left join lateral (
        select state from weir.rate_limits where key = s.key and expires_at >= now_ms offset 0
      ) r on true
      where s.key is not null and coalesce(r.state, '') <> s.guess
    ) mismatched;

    for i in 1..coalesce(cardinality(marked_keys), 0) loop
      update weir.rate_limits set state = marked_states[i] where key = marked_keys[i];
    end loop;
    if in_time and cardinality(locks) > 0 then
      insert into weir.rate_limits
      select key, next, expires_at
      from unnest(keys, nexts, expiries, groups) with ordinality as s(key, next, expires_at, grp, n)
      where key is not null and next <> '${UNCHANGED}' and (failed is null or coalesce(nullif(grp, 0), -n) <> all (failed))
      on conflict (key) do update set state = excluded.state, expires_at = excluded.expires_at;
    end if;
    return concat_ws(E'\n', now_ms, mismatches);
  end $swap$;
end $install$`;

/**
 * Two quicker ways to the same results. `write` is the swap of one key.
 * `draw` turns each swap whose offer holds into one that matches (see `ledger.ts`), and adds a line for it to the answer.
 */
export const INSTALL_SHORTCUTS = String.raw`
do $install$ begin
  perform pg_advisory_xact_lock(${LOCK_CLASS}, -1);

  create or replace function weir.write_rate_limits_v1(
    stripe int, id text, expected text, next_state text, expiry bigint, not_before bigint, not_after bigint
  ) returns text language plpgsql set enable_seqscan = off
  as $write$
  declare
    locked text := pg_advisory_xact_lock(${LOCK_CLASS}, stripe);
    now_ms bigint := ${NOW_MS};
  begin
    if now_ms between not_before and not_after then
      if expected <> '' then
        update weir.rate_limits set state = next_state, expires_at = expiry where key = id and state = expected;
      else
        -- A conflict would lock the row, which is a write, so a key that is in use must not reach it.
        insert into weir.rate_limits select id, next_state, expiry
        where not exists (select from weir.rate_limits where key = id and state <> '' and expires_at >= now_ms)
        on conflict (key) do update set state = excluded.state, expires_at = excluded.expires_at;
      end if;
      if found then return now_ms; end if;
    end if;
    return weir.swap_rate_limits_v1(array[stripe], id, expected, next_state, array[expiry], null, '', not_before, not_after);
  end $write$;

  create or replace function weir.draw_rate_limits_v1(
    locks int[], key_lines text, expected_lines text, next_lines text, expiries bigint[], groups int[],
    precedence_lines text, not_before bigint, not_after bigint, offer_lines text
  ) returns text language plpgsql set enable_seqscan = off
  as $draw$
  declare
    keys text[] := string_to_array(key_lines, E'\n');
    expected text[] := string_to_array(expected_lines, E'\n');
    nexts text[] := string_to_array(next_lines, E'\n');
    offers text[] := string_to_array(offer_lines, E'\n');
    stripe int;
    locked text;
    stored text;
    ledger text[];  -- state, id, total, notes
    offer text[];   -- id, total seen, most total, count, step, time, base
    notes text;
    covered int;
    unseen bigint;
    total bigint;
    words text[];
    draws text := '';
  begin
    foreach stripe in array locks loop
      locked := pg_advisory_xact_lock(${LOCK_CLASS}, stripe);
    end loop;
    for i in 1..cardinality(keys) loop
      continue when offers[i] = '';
      select state into stored from weir.rate_limits where key = keys[i];
      continue when stored = expected[i] or strpos(stored, '|') > 0;
      ledger := string_to_array(stored, '~');
      offer := string_to_array(offers[i], '~');
      continue when ledger[2] is distinct from offer[1] or ledger[3]::bigint < offer[2]::bigint;
      total := ledger[3]::bigint
        + least(offer[4]::bigint, (offer[3]::bigint - ledger[3]::bigint) / offer[5]::bigint * offer[5]::bigint);
      continue when total <= ledger[3]::bigint;

      notes := coalesce(nullif(ledger[4], ''), ledger[1] || '=' || ledger[3] || ';');
      covered := strpos(notes, '=' || offer[2] || ';');
      if covered > 0 then notes := offer[7] || substr(notes, covered); end if;
      unseen := total - offer[2]::bigint - offer[4]::bigint;
      words := (string_to_array(nexts[i], ' '))[1:8];
      words[2] := words[2]::numeric + unseen * words[7]::numeric;
      words[4] := words[4]::numeric + unseen;
      expected[i] := stored;
      nexts[i] := format('%s ~%s~%s~%s%s=%s;', array_to_string(words, ' '), offer[1], total, notes, offer[6], total);
      draws := draws || E'\n' || (i - 1) || '~' || nexts[i];
    end loop;
    return weir.swap_rate_limits_v1(
      locks, key_lines, array_to_string(expected, E'\n'), array_to_string(nexts, E'\n'), expiries, groups,
      precedence_lines, not_before, not_after
    ) || draws;
  end $draw$;
end $install$`;

/** A statement that is prepared once on each connection. */
export interface NamedStatement {
  name: string;
  text: string;
}

function callOf(name: string, parameterCount: number): NamedStatement {
  const parameters = Array.from({ length: parameterCount }, (_, index) => `$${index + 1}`);
  return { name: `weir_${name}`, text: `select weir.${name}(${parameters.join(', ')}) as reply` };
}

export const WRITE = callOf('write_rate_limits_v1', 7);
export const DRAW = callOf('draw_rate_limits_v1', 10);
export const SWAP = callOf('swap_rate_limits_v1', 9);

/** It skips locked rows, so it waits for nobody and cannot be part of a deadlock. */
export const CLEAN_UP = `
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
