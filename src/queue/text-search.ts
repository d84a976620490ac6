import { escaped } from './selectors.js';

/** Each letter outside ASCII costs a pass over the text. Any further ones must match exactly. */
const MOST_LETTERS = 64;

export const SEARCH_PARAMETERS = 'p_text bytea, p_escaped bytea, p_in_json bytea, p_letters bytea[]';

/** The values for `SEARCH_PARAMETERS`: the text, the same as a tag and as an envelope would hold it, and [letter, folded letter] pairs. */
export function searchArguments(text: string | undefined): (Buffer | Buffer[] | null)[] {
  if (!text) return [null, null, null, null];
  const spellings = new Set(
    `${text}${text.toUpperCase()} ${text.toLowerCase()}`.match(/(?!\p{ASCII})\p{Cased}/gu),
  );
  // Going by way of the capital gives one form to a letter that has two small ones, as the Greek sigma has.
  const letters = [...spellings]
    .map((letter) => [letter, letter.toUpperCase().toLowerCase()])
    .filter(([letter, folded]) => letter !== folded)
    .slice(0, MOST_LETTERS)
    .flat();
  const forms = [text, escaped(text), JSON.stringify(text).slice(1, -1)];
  return [...forms.map((form) => Buffer.from(form)), letters.map((letter) => Buffer.from(letter))];
}

/** A body may hold any bytes, and a database's locale may know only ASCII, so `lower` alone cannot ignore case. */
export const textSearchRoutines = String.raw`
-- Returns one character for each byte, with capitals made small. Text cannot hold NUL, so that becomes the byte 255.
create or replace function weir.fold_case(p_bytes bytea, p_letters bytea[]) returns text
language plpgsql stable strict as $$
declare
  folded text;
begin
  if position(E'\\x00'::bytea in p_bytes) > 0 then
    p_bytes := decode(replace(replace(encode(p_bytes, 'escape'), E'\\\\', E'\\134'), E'\\000', E'\\377'), 'escape');
  end if;
  folded := convert_from(p_bytes, 'LATIN1');
  for n in 1..cardinality(p_letters) by 2 loop
    folded := replace(folded, convert_from(p_letters[n], 'LATIN1'), convert_from(p_letters[n + 1], 'LATIN1'));
  end loop;
  return lower(folded collate "C");
end $$;

-- The three forms of the text are folded already.
create or replace function weir.contains(
  p_body bytea, p_envelope text, p_text text, p_escaped text, p_in_json text, p_letters bytea[]
) returns boolean language plpgsql stable as $$
begin
  if strpos(weir.fold_case(p_body, p_letters), p_text) > 0 then return true; end if;
  if strpos(p_envelope, '"tags":') = 0 then return false; end if;
  -- Parsing costs far more than this look at the whole envelope.
  if strpos(weir.fold_case(convert_to(p_envelope, 'UTF8'), p_letters), p_in_json) = 0 then return false; end if;
  return exists (
    select from jsonb_each_text(weir.parse_envelope(p_envelope)->'tags'), unnest(array[key, value]) part
    where strpos(weir.fold_case(convert_to(part, 'UTF8'), p_letters), p_escaped) > 0);
end $$;`;
