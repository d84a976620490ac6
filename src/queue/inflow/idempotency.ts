import { INDEX_PLANS_ONLY } from '../../database/sql/planner.js';

const REMEMBER_MS = 24 * 3_600_000;
const ROWS_AT_ONCE = 5000;

/**
 * A "run" is the keys that a sender made up for one request. They differ only in their last four digits, which count
 * from 0, and the first of them names the run. A new run is "packed": its first key's row stands for all of them. It
 * is unpacked into a row for each key only if one of its keys comes up again, as in a retry.
 */
export const idempotencyRoutines = `
create or replace function weir.key_in_run(p_run uuid, p_number bigint) returns uuid language sql stable as $$
  select (left(p_run::text, -4) || lpad(to_hex(p_number), 4, '0'))::uuid
$$;

-- A null run stands for messages without keys.
create or replace function weir.keys_of_runs(p_runs uuid[], p_sizes integer[]) returns uuid[]
language plpgsql stable as $$
begin
  return array(select weir.key_in_run(run, generate_series(0, size - 1)) from unnest(p_runs, p_sizes) r(run, size));
end $$;

-- Stores the runs packed. If any of them has a stored key already, it stores none and returns false.
create or replace function weir.remember_runs(
  p_runs uuid[], p_sizes integer[], p_fingerprints uuid[], p_ids uuid[], p_now bigint
) returns boolean language plpgsql as $$
declare
  first integer;
  last integer := 0;
begin
  for r in 1..cardinality(p_runs) loop
    if exists (select from weir.idempotency where key between p_runs[r] and weir.key_in_run(p_runs[r], p_sizes[r] - 1)) then
      return false;
    end if;
  end loop;
  for r in 1..cardinality(p_runs) loop
    first := last + 1;
    last := last + p_sizes[r];
    continue when p_runs[r] is null;
    insert into weir.idempotency (key, fingerprint, message_id, accepted_at, later_fingerprints, later_ids)
    values (p_runs[r], p_fingerprints[first], p_ids[first], p_now,
      nullif(p_fingerprints[first + 1:last], '{}'), nullif(p_ids[first + 1:last], '{}'));
  end loop;
  return true;
end $$;

create or replace function weir.unpack_runs(p_runs uuid[]) returns void language plpgsql as $$
declare
  packed weir.idempotency;
begin
  for packed in select * from weir.idempotency where key = any(p_runs) and later_ids is not null for update loop
    insert into weir.idempotency (key, fingerprint, message_id, accepted_at)
    select weir.key_in_run(packed.key, number), fingerprint, id, packed.accepted_at
    from unnest(packed.later_fingerprints, packed.later_ids) with ordinality later(fingerprint, id, number)
    on conflict do nothing;
    update weir.idempotency set later_fingerprints = null, later_ids = null where key = packed.key;
  end loop;
end $$;

-- The caller has found that the keys are new. If another type's write takes one first, this fails, and is tried again.
create or replace function weir.remember_keys(
  p_keys uuid[], p_fingerprints uuid[], p_ids uuid[], p_now bigint, p_missed_by text[], p_held_by xid8
) returns void language plpgsql as $$
begin
  insert into weir.idempotency (key, fingerprint, message_id, accepted_at, dropped, held_by)
  select m.*, p_now, p_missed_by, p_held_by
  from (select unnest(p_keys) as key, unnest(p_fingerprints), unnest(p_ids)) m where m.key is not null;
end $$;

-- Sorts one request's keys into repeats and new ones, or gives the verdict on the first that it may not use.
create or replace function weir.find_repeats(
  p_request integer, p_keys uuid[], p_fingerprints uuid[], p_top_xid xid8,
  out new_keys uuid[], out repeats json[], out verdict json
) language plpgsql as $$
declare
  known weir.idempotency;
begin
  new_keys := p_keys;
  for i in 1..cardinality(p_keys) loop
    continue when p_keys[i] is null;
    select * into known from weir.idempotency where key = p_keys[i];
    continue when not found;
    verdict := case
      when known.held_by is not null and known.held_by is distinct from p_top_xid
        then json_build_object('request', p_request - 1, 'heldAt', i - 1)
      when known.fingerprint <> p_fingerprints[i] then json_build_object('request', p_request - 1, 'conflictAt', i - 1)
    end;
    if verdict is not null then return; end if;
    repeats := repeats || json_build_object('index', i - 1, 'id', known.message_id, 'dropped', known.dropped);
    new_keys[i] := null;
  end loop;
end $$;

-- For work that is harmless to lose in a crash: its commit waits for no disk and no standby.
create or replace function weir.commit_lazily() returns text language sql as $$
  select set_config('synchronous_commit', 'off', true)
$$;

-- Each range is one key of a run, or the whole run. It takes no queue's lock.
create or replace function weir.forget_key_ranges(p_froms uuid[], p_tos uuid[]) returns void
language plpgsql ${INDEX_PLANS_ONLY} as $$
begin
  perform weir.unpack_runs(array(
    select weir.key_in_run(first, 0) from unnest(p_froms, p_tos) r(first, last) where first = last));
  delete from weir.idempotency where ctid = any(array(
    select k.ctid from unnest(p_froms, p_tos) r(first, last),
      lateral (select ctid from weir.idempotency where key between r.first and r.last offset 0) k));
  perform weir.commit_lazily();
end $$;

-- Deletes some idempotency keys that are past their time. True if there may be more.
create or replace function weir.forget_keys() returns boolean language plpgsql ${INDEX_PLANS_ONLY} as $$
declare
  cutoff constant bigint := weir.now_ms() - ${REMEMBER_MS};
  deleted bigint;
begin
  if not weir.lock('/forget-keys', 0) then return false; end if;
  delete from weir.idempotency where ctid = any(array(
    select ctid from weir.idempotency where accepted_at < cutoff order by accepted_at limit ${ROWS_AT_ONCE}));
  get diagnostics deleted = row_count;
  return deleted = ${ROWS_AT_ONCE};
end $$;`;
