import { INDEX_PLANS_ONLY } from '../database/sql/planner.js';
import { LIMITS } from '../protocol/limits.js';
import type { MessageState } from '../protocol/messages.js';
import { LANE_SPAN, LANES } from './lanes.js';
import { withId } from './outflow/clear.js';
import { queueNow } from './queue-state.js';
import { GROUPED, MARKS, type MessageRow, ORDERED } from './stored-message.js';
import { SEARCH_PARAMETERS } from './text-search.js';

/** How far one call of a search looks. */
const SEARCH_ROWS = 20_000;
const SEARCH_BYTES = 32 * 1024 * 1024;

/** A last row without an id says that the next page starts after its position. */
export type FoundRow = MessageRow & {
  state: MessageState;
  attempts: number;
  last_error: string | null;
  died_at: string | null;
};

const FOUND_COLUMNS = `"position" bigint, id uuid, published_at bigint, envelope text, body bytea, marks integer,
  state text, attempts integer, last_error text, died_at bigint`;

const SHOWN = `m.position, m.id, m.published_at, m.envelope, m.body`;

/** Each table's row `m` as the columns above. A message's state is in its due row or its lease, if it has either. */
const DESCRIBED = {
  message: `
    select ${SHOWN}, ${MARKS},
      case when l.attempt is not null then 'in-flight' when d.attempts > 0 then 'retrying'
        when coalesce(d.due_at, m.ready_at) > now then 'delayed' else 'waiting' end,
      coalesce(l.attempt, d.attempts, 0), coalesce(l.last_error, d.last_error), null::bigint
    from (select) one
      left join (select * from weir.due where subscription = sub.id and position = m.position limit 1) d on true
      left join (select * from unnest(leases) where leased @> m.position and positions @> m.position limit 1) l on true`,
  dead_letter: `select ${SHOWN}, ${MARKS}, 'dead', m.attempts, m.reason, m.died_at`,
  done: `select ${SHOWN}, ${ORDERED + GROUPED}, 'done', m.attempts, m.last_error, null::bigint`,
};

const DECLARATIONS = `
  queue constant weir.delivery_state := weir.read_delivery(sub.id);
  now constant bigint := ${queueNow('queue')};
  leases constant weir.lease[] := array(
    select l from weir.lease l where subscription = sub.id and expires_at >= queue.next_expiry);
  leased constant int8multirange := weir.leased_positions(queue);
  m record;`;

/** `front` is where a lane's first row may be. */
const peek = (name: string, table: 'message' | 'dead_letter', front: string): string => `
create or replace function weir.${name}(sub weir.subscription, p_after bigint, p_limit integer, ${SEARCH_PARAMETERS})
returns table (${FOUND_COLUMNS}) language plpgsql stable ${INDEX_PLANS_ONLY} as $$
#variable_conflict use_column
declare ${DECLARATIONS}
  folded_text constant text := weir.fold_case(p_text, p_letters);
  folded_escaped constant text := weir.fold_case(p_escaped, p_letters);
  folded_in_json constant text := weir.fold_case(p_in_json, p_letters);
  shown integer := 0;
  shown_bytes bigint := 0;
  searched integer := 0;
  searched_bytes bigint := 0;
  matches boolean;
begin
  "position" := p_after;
  for l in greatest(1, p_after / ${LANE_SPAN})..${LANES} loop
    for m in
      select * from weir.${table} t where subscription = sub.id
        and t.position > greatest(p_after, l * ${LANE_SPAN} + ${front}) and t.position < (l + 1) * ${LANE_SPAN}
      order by t.position
    loop
      matches := p_text is null or weir.contains(m.body, m.envelope, folded_text, folded_escaped, folded_in_json, p_letters);
      searched := searched + 1;
      searched_bytes := searched_bytes + octet_length(m.body);
      shown := shown + matches::integer;
      shown_bytes := shown_bytes + matches::integer * octet_length(m.body);
      if shown > p_limit or shown_bytes > ${LIMITS.batchBytes} or searched > ${SEARCH_ROWS} or searched_bytes > ${SEARCH_BYTES} then
        return next;
        return;
      end if;
      if matches then return query ${DESCRIBED[table]}; end if;
      "position" := m.position;
    end loop;
  end loop;
end $$;`;

const findIn = (table: keyof typeof DESCRIBED): string => `
  for m in ${withId(table, 'p_id')} loop
    return query ${DESCRIBED[table]};
    return;
  end loop;`;

/** These take no lock. Each is stable, so it reads from one snapshot. */
export const lookupRoutines = `
${peek('peek_messages', 'message', 'queue.fronts[l]')}
${peek('peek_dead_letters', 'dead_letter', '0')}

create or replace function weir.find_message(sub weir.subscription, p_id uuid)
returns table (${FOUND_COLUMNS}) language plpgsql stable ${INDEX_PLANS_ONLY} as $$
#variable_conflict use_column
declare ${DECLARATIONS}
begin
  ${(['message', 'dead_letter', 'done'] as const).map(findIn).join('')}
end $$;`;
