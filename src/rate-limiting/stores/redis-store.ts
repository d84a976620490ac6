import { createHash } from 'node:crypto';
import type { StoreOptions } from '../core/memory-store.js';
import { badOption } from '../core/option-checks.js';
import { SharedStore } from './shared-store.js';
import type { SwapReply, SwapRequest } from './swap.js';

/** An ioredis `Redis` or `Cluster`. */
export interface RedisConnection {
  eval(script: string, keyCount: number, keysAndArguments: string[]): Promise<unknown>;
  evalsha(sha: string, keyCount: number, keysAndArguments: string[]): Promise<unknown>;
}

export interface RedisStoreOptions extends StoreOptions {
  /** Every key starts with this in braces, so on a cluster all of a store's keys are in one slot. Default `weir`. */
  prefix?: string;
}

// ARGV[1] is [notBefore, notAfter], then five items a key: group, expected, next or false, expiry, claim.
const SCRIPT = `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local items = cjson.decode(ARGV[1])
local inTime = now >= items[1] and now <= items[2]
local texts = redis.call('MGET', unpack(KEYS))
local mismatches, failed = {}, {}
for i = 1, #KEYS do
  local at, text = i * 5 - 2, texts[i] or ''
  if text ~= items[at + 1] then
    failed[items[at]] = true
    local claim = items[at + 4]
    if inTime and claim ~= '' and text ~= '' then
      local value, rival = string.match(text, '^([^|]*)|?(.*)$')
      if rival == '' or claim < rival then
        text = value .. '|' .. claim
        redis.call('SET', KEYS[i], text, 'KEEPTTL')
      end
    end
    mismatches[#mismatches + 1] = { i - 1, text }
  end
end
for i = 1, inTime and #KEYS or 0 do
  local at = i * 5 - 2
  local text = items[at + 2]
  if text and not failed[items[at]] then
    if text == '' then redis.call('DEL', KEYS[i]) else redis.call('SET', KEYS[i], text, 'PXAT', items[at + 3]) end
  end
end
return { now, mismatches }`;

const SCRIPT_SHA = createHash('sha1').update(SCRIPT).digest('hex');

/** Keeps limits in Redis 7 or later, Valkey or Redis Cluster. */
export class RedisStore extends SharedStore {
  private readonly prefix: string;

  constructor(
    private readonly redis: RedisConnection,
    options: RedisStoreOptions = {},
  ) {
    super(options);
    if (typeof redis?.evalsha !== 'function')
      throw badOption('The connection', 'an ioredis client', typeof redis);
    const { prefix = 'weir' } = options;
    if (typeof prefix !== 'string' || !/^[^{}]+$/.test(prefix))
      throw badOption('prefix', 'text without braces', prefix);
    this.prefix = `{${prefix}}:`;
  }

  protected async swap({ swaps, notBefore, notAfter }: SwapRequest): Promise<SwapReply> {
    const items: unknown[] = [notBefore, notAfter];
    for (const { group, expected, next, expiresAt, claim } of swaps) {
      items.push(group, expected, next ?? false, String(expiresAt), claim);
    }
    const parameters = [...swaps.map(({ id }) => this.prefix + id), JSON.stringify(items)];
    const reply = await this.redis.evalsha(SCRIPT_SHA, swaps.length, parameters).catch((error: unknown) => {
      if (!String(error).includes('NOSCRIPT')) throw error;
      return this.redis.eval(SCRIPT, swaps.length, parameters);
    });
    // With the client's `stringNumbers` on, integers arrive as text.
    const [now, mismatches] = reply as [number | string, [number | string, string][]];
    return { now: Number(now), mismatches: mismatches.map(([index, text]) => [Number(index), text]) };
  }
}
