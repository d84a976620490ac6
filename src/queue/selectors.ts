import type { Tags } from '../protocol/messages.js';

const TAG_PREFIX = 'tag.';
/** A longer text is known by its digest, which is one byte longer and so can equal no shorter text. */
const LONGEST_PLAIN_KEY = 31;

export function valueOf(
  { sender, tags }: { sender: string; tags: Tags },
  selector: string,
): string | undefined {
  const name = selector.slice(TAG_PREFIX.length);
  return selector === 'sender' ? sender : Object.hasOwn(tags, name) ? tags[name] : undefined;
}

/** PostgreSQL's text cannot hold NUL, so SQL sees each value with NUL as `\0`, and a backslash doubled. */
export function escaped(value: string): string {
  return value.replaceAll('\\', '\\\\').replaceAll('\0', '\\0');
}

export function unescaped(value: string): string {
  return value.replaceAll(/\\(.)/g, (_escape, character: string) => (character === '0' ? '\0' : character));
}

/** They take no lock. Every value here is escaped as above. */
export const selectorRoutines = String.raw`
create or replace function weir.escaped(p_text text) returns text language sql immutable as $$
  select replace(p_text, E'\\', E'\\\\')
$$;

-- Null for a value that has NUL.
create or replace function weir.unescaped(p_value text) returns text language sql immutable as $$
  select case when strpos(replace(p_value, E'\\\\', ''), E'\\') = 0 then replace(p_value, E'\\\\', E'\\') end
$$;

-- Escapes the envelope's strings while they are still JSON text, since jsonb refuses the JSON for NUL.
create or replace function weir.parse_envelope(p_envelope text) returns jsonb language sql immutable as $$
  select replace(replace(p_envelope, E'\\\\', E'\\u005c\\u005c'), E'\\u0000', E'\\u005c0')::jsonb
$$;

create or replace function weir.value_of(p_envelope jsonb, p_selector text) returns text language sql immutable as $$
  select case when p_selector = 'sender' then p_envelope->>'sender'
    else p_envelope->'tags'->>weir.escaped(substr(p_selector, ${TAG_PREFIX.length + 1})) end
$$;

create or replace function weir.group_of(p_envelope jsonb, p_groups jsonb) returns text language sql immutable as $$
  select coalesce(weir.value_of(p_envelope, p_groups->>'by'), '')
$$;

-- A value may have 4 KiB, which is more than an index can hold.
create or replace function weir.key_of(p_value text) returns bytea language sql stable as $$
  select case when octet_length(p_value) <= ${LONGEST_PLAIN_KEY} then convert_to(p_value, 'UTF8')
    else sha256(convert_to(p_value, 'UTF8')) end
$$;`;
