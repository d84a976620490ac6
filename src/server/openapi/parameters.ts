import { LIMITS } from '../../protocol/limits.js';
import { delayMs, priority } from './message-schemas.js';
import { type AnySchema, flag, integer, noted, text } from './schema.js';
import { name, uuid } from './setting-schemas.js';

export type Parameters = Record<string, AnySchema>;

/** A name in a path or a query means the same on every route, unless its operation says otherwise. */
export const PARAMETERS: Parameters = {
  client: noted(name, { description: "The client's name.", examples: ['billing'] }),
  type: noted(name, { description: 'The message type.', examples: ['OrderCreated'] }),
  id: noted(uuid, "The key's id."),
  limit: integer(1, LIMITS.pageSize, 'Most items on the page. Default 100.'),
  after: text('The `next` of the page before.'),
  force: flag('Delete it even if it holds messages, and them with it.'),
  priority,
  delayMs,
  'tag.': {
    json: {
      description: 'Each `tag.NAME=VALUE` reaches the receiver in `tags`. The keys here start with `tag.`.',
      type: 'object',
      propertyNames: { pattern: '^tag\\..' },
      additionalProperties: text().json,
      maxProperties: LIMITS.tags,
      examples: [{}],
    },
  },
};

export function parameter(place: 'path' | 'query' | 'header', key: string, known: Parameters): object {
  const { description, ...schema } = known[key]?.json ?? text().json;
  // A family of options, such as `tag.NAME`, is an object whose entries each become one.
  const form = key.endsWith('.')
    ? { name: `${key.slice(0, -1)}s`, style: 'form', explode: true }
    : { name: key };
  return { ...form, in: place, required: place === 'path', description, schema };
}
