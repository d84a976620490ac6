import type { StoreOptions } from '../core/memory-store.js';
import { badOption } from '../core/option-checks.js';
import { type Script, SWAP_MANY, SWAP_ONE } from './redis-scripts.js';
import { SharedStore } from './shared-store.js';
import { column, loneWrite, type Swap, type SwapReply, type SwapRequest } from './swap.js';

/** An ioredis `Redis` or `Cluster`. */
interface IoredisConnection {
  eval(script: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
  evalsha(sha: string, keyCount: number, ...keysAndArguments: string[]): Promise<unknown>;
}

/** A node-redis client, cluster or sentinel. */
interface NodeRedisConnection {
  eval(script: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
  evalSha(sha: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

export type RedisConnection = IoredisConnection | NodeRedisConnection;

export interface RedisStoreOptions extends StoreOptions {
  /** Every key starts with this in braces, so on a cluster all of a store's keys are in one slot. Default `weir`. */
  prefix?: string;
}

/** Runs a script by its digest, or by its source where the server does not have it. */
type Evaluate = (script: Script, by: keyof Script, keys: string[], values: string[]) => Promise<unknown>;

/** Keeps limits in Redis 7 or later, Valkey or Redis Cluster. */
export class RedisStore extends SharedStore {
  protected readonly lanes = 2;
  protected readonly resends = true;
  private readonly evaluate: Evaluate;

  constructor(redis: RedisConnection, options: RedisStoreOptions = {}) {
    super(toHashTag(options), options);
    this.evaluate = evaluateOn(redis);
  }

  protected swap({ swaps, notBefore, notAfter }: SwapRequest): Promise<SwapReply> {
    const keys = swaps.map(({ id }) => id);
    const values = [String(notBefore), String(notAfter)];
    const lone = loneWrite(swaps);
    if (!lone) values.push(...columnsOf(swaps));
    else if (lone.keepsExpiry) values.push(lone.expected, lone.next);
    else values.push(lone.expected, lone.next, String(lone.expiresAt));

    const script = lone ? SWAP_ONE : SWAP_MANY;
    return this.evaluate(script, 'sha', keys, values).then(toReply, (error: unknown) => {
      if (!String(error).includes('NOSCRIPT')) throw error;
      return this.evaluate(script, 'source', keys, values).then(toReply);
    });
  }
}

function evaluateOn(redis: RedisConnection): Evaluate {
  if (typeof redis === 'object' && redis !== null) {
    if ('evalSha' in redis)
      return (script, by, keys, values) =>
        redis[by === 'sha' ? 'evalSha' : 'eval'](script[by], { keys, arguments: values });
    if ('evalsha' in redis)
      return (script, by, keys, values) =>
        redis[by === 'sha' ? 'evalsha' : 'eval'](script[by], keys.length, ...keys, ...values);
  }
  throw badOption('The connection', 'an ioredis or a node-redis client', typeof redis);
}

function columnsOf(swaps: readonly Swap[]): string[] {
  const columns = [
    column(swaps, ({ expected }) => expected),
    JSON.stringify(swaps.map(({ next }) => next)),
    JSON.stringify(swaps.map(({ expiresAt, keepsExpiry }) => (keepsExpiry ? '' : String(expiresAt)))),
  ];
  if (swaps.some(({ group, precedence, offer }) => group || precedence || offer))
    columns.push(JSON.stringify(swaps.map(({ group, precedence, offer }) => [group, precedence, offer])));
  return columns;
}

/** A client may be set to give integers as text, and text as bytes. */
function toReply(answer: unknown): SwapReply {
  if (!Array.isArray(answer)) return { now: Number(answer), mismatches: [], draws: [] };
  const [now, ...wrongGuesses] = answer as [unknown, ...unknown[][]];
  const reply: SwapReply = { now: Number(now), mismatches: [], draws: [] };
  for (const [index, text, drawn] of wrongGuesses)
    (Number(drawn) ? reply.draws : reply.mismatches).push([Number(index), String(text)]);
  return reply;
}

function toHashTag({ prefix = 'weir' }: RedisStoreOptions): string {
  if (typeof prefix === 'string' && /^[^{}]+$/.test(prefix)) return `{${prefix}}:`;
  throw badOption('prefix', 'text without braces', prefix);
}
