import { createHash } from 'node:crypto';
import type { StoreOptions } from '../core/memory-store.js';
import { badOption } from '../core/option-checks.js';
import { SharedStore } from './shared-store.js';
import { column, type SwapReply, type SwapRequest, UNCHANGED } from './swap.js';

/** An ioredis `Redis` or `Cluster`. */
export interface RedisConnection {
  eval(script: string, keyCount: number, keysAndArguments: string[]): Promise<unknown>;
  evalsha(sha: string, keyCount: number, keysAndArguments: string[]): Promise<unknown>;
}

export interface RedisStoreOptions extends StoreOptions {
  /** Every key starts with this in braces, so on a cluster all of a store's keys are in one slot. Default `weir`. */
  prefix?: string;
}

// ARGV: notBefore, notAfter, then as columns: expected texts, writes, and (if any key has one) groups and claims.
const SCRIPT = String.raw`
local call, count = redis.call, #KEYS
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local inTime = now >= ARGV[1] + 0 and now <= ARGV[2] + 0
local texts = call('MGET', unpack(KEYS))
for i = 1, count do texts[i] = texts[i] or '' end

local reply, skipped = now, nil
if table.concat(texts, '\n') ~= ARGV[3] then
  reply, skipped = { now }, {}
  local nextExpected = string.gmatch(ARGV[3] .. '\n', '(.-)\n')
  local nextExtra = string.gmatch((ARGV[5] or '') .. '\n', '(%d+) (.-)\n')
  local groups, failed = {}, {}
  for i = 1, count do
    local text, group, claim = texts[i], nextExtra()
    groups[i] = group ~= '0' and group or i
    if text ~= nextExpected() then
      failed[groups[i]] = true
      if inTime and claim and claim ~= '' and text ~= '' then
        local value, rival = string.match(text, '^([^|]*)|?(.*)$')
        if rival == '' or claim < rival then
          text = value .. '|' .. claim
          call('SET', KEYS[i], text, 'KEEPTTL')
        end
      end
      reply[#reply + 1] = { i - 1, text }
    end
  end
  for i = 1, count do skipped[i] = failed[groups[i]] end
end

local writes, find, sub, from = ARGV[4], string.find, string.sub, 1
for i = 1, inTime and count or 0 do
  local middle = find(writes, '|', from, true)
  local last = find(writes, '\n', middle, true) or 0
  local text = sub(writes, from, middle - 1)
  if text == '${UNCHANGED}' or skipped and skipped[i] then
  elseif text == '' then call('DEL', KEYS[i])
  else call('SET', KEYS[i], text, 'PXAT', sub(writes, middle + 1, last - 1)) end
  from = last + 1
end
return reply`;

const SCRIPT_SHA = createHash('sha1').update(SCRIPT).digest('hex');

/** Keeps limits in Redis 7 or later, Valkey or Redis Cluster. */
export class RedisStore extends SharedStore {
  protected readonly lanes = 2;

  constructor(
    private readonly redis: RedisConnection,
    options: RedisStoreOptions = {},
  ) {
    super(toHashTag(options), options);
    if (typeof redis?.evalsha !== 'function')
      throw badOption('The connection', 'an ioredis client', typeof redis);
  }

  protected async swap({ swaps, notBefore, notAfter }: SwapRequest): Promise<SwapReply> {
    const parameters = swaps.map(({ id }) => id);
    parameters.push(
      String(notBefore),
      String(notAfter),
      column(swaps, ({ expected }) => expected),
      column(swaps, ({ next, expiresAt }) => `${next}|${expiresAt}`),
    );
    if (swaps.some(({ group, claim }) => group || claim))
      parameters.push(column(swaps, ({ group, claim }) => `${group} ${claim}`));

    let reply;
    try {
      reply = await this.redis.evalsha(SCRIPT_SHA, swaps.length, parameters);
    } catch (error) {
      if (!String(error).includes('NOSCRIPT')) throw error;
      reply = await this.redis.eval(SCRIPT, swaps.length, parameters);
    }
    // With the client's `stringNumbers` on, integers arrive as text.
    if (!Array.isArray(reply)) return { now: Number(reply), mismatches: [] };
    const [now, ...mismatches] = reply as [unknown, ...[unknown, string][]];
    return { now: Number(now), mismatches: mismatches.map(([index, text]) => [Number(index), text]) };
  }
}

function toHashTag({ prefix = 'weir' }: RedisStoreOptions): string {
  if (typeof prefix === 'string' && /^[^{}]+$/.test(prefix)) return `{${prefix}}:`;
  throw badOption('prefix', 'text without braces', prefix);
}
