/** The values that a subscription's filter lists for one selector. */
const valuesFor = (selector: string): string =>
  `(select distinct weir.key_of(weir.escaped(value)) as value_key from jsonb_array_elements_text(sub.filter->${selector}) value) listed`;

/**
 * A route leads from a type, a selector and a value to a subscription, so that a publish finds the subscriptions
 * that want it without reading the others. The caller holds the type's intake lock.
 */
export const routeRoutines = `
-- One selector of a filter is enough to find it by. The one that the fewest others share finds the fewest in vain.
create or replace function weir.add_routes(sub weir.subscription) returns void language plpgsql as $$
declare
  chosen text;
begin
  if sub.filter is null then
    insert into weir.route values (sub."messageType", '', '', sub.client);
    return;
  end if;
  select name into chosen from jsonb_object_keys(sub.filter) name order by (
    select count(*) from ${valuesFor('name')}, lateral (
      select from weir.route r
      where r.message_type = sub."messageType" and r.selector_key = weir.key_of(name) and r.value_key = listed.value_key
      limit 100) sharing), name desc limit 1;
  insert into weir.route
  select sub."messageType", weir.key_of(chosen), value_key, sub.client, chosen from ${valuesFor('chosen')};
end $$;

create or replace function weir.remove_routes(sub weir.subscription) returns void language plpgsql as $$
declare
  listed_route record;
begin
  for listed_route in
    select ''::bytea as selector_key, ''::bytea as value_key
    union all select weir.key_of(name), value_key from jsonb_object_keys(sub.filter) name, lateral ${valuesFor('name')}
  loop
    delete from weir.route where message_type = sub."messageType" and selector_key = listed_route.selector_key
      and value_key = listed_route.value_key and client = sub.client;
  end loop;
end $$;

create or replace function weir.passes_filter(p_envelope jsonb, p_filter jsonb) returns boolean
language plpgsql immutable as $$
begin
  return not exists (
    select from jsonb_each(p_filter) rule
    where (rule.value ? weir.unescaped(weir.value_of(p_envelope, rule.key))) is not true);
end $$;

-- The filtered subscriptions that want any of these messages, each with the numbers of those that it wants.
create or replace function weir.match_filters(p_type text, p_envelopes text[])
returns table (client text, chosen integer[]) language plpgsql stable as $$
#variable_conflict use_column
declare
  envelopes constant jsonb[] := array(select weir.parse_envelope(unnest(p_envelopes)));
  selectors text[];
  latest weir.route;
begin
  -- Each step seeks to the next selector, past the routes of this one.
  loop
    select * into latest from weir.route where message_type = p_type and selector_key > coalesce(latest.selector_key, '')
    order by selector_key limit 1;
    exit when not found;
    selectors := selectors || latest.selector;
  end loop;
  return query
    select routed.client, passed.numbers from (
        select r.client, used.name, array_agg(m.number::integer order by m.number) as numbers
        from unnest(selectors) used(name), unnest(envelopes) with ordinality m(envelope, number), lateral (
          select client from weir.route where message_type = p_type and selector_key = weir.key_of(used.name)
            and value_key = weir.key_of(weir.value_of(m.envelope, used.name)) offset 0) r
        group by r.client, used.name order by r.client) routed,
      -- A filter may be large, so each is read once, however many messages it was found by.
      lateral (
        select filter - routed.name as rest from weir.subscription
        where "messageType" = p_type and client = routed.client limit 1) s,
      lateral (
        select case when s.rest = '{}' then routed.numbers
          else array(select n from unnest(routed.numbers) n where weir.passes_filter(envelopes[n], s.rest)) end as numbers
        offset 0) passed
    where passed.numbers <> '{}' order by routed.client;
end $$;`;
