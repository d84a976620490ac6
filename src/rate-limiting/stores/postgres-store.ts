import { ExpiryTimer } from '../core/expiry-timer.js';
import type { StoreOptions } from '../core/memory-store.js';
import { badOption } from '../core/option-checks.js';
import {
  CLEAN_UP,
  DRAW,
  INSTALL_SHORTCUTS,
  INSTALL_SWAP,
  IS_INSTALLED,
  type NamedStatement,
  SWAP,
  WRITE,
} from './postgres-schema.js';
import { SharedStore } from './shared-store.js';
import { column, loneWrite, type Swap, type SwapReply, type SwapRequest, UNCHANGED } from './swap.js';

/** A pg `Pool`. */
export interface PostgresConnection {
  query(statement: Statement, values?: unknown[]): Promise<{ rows: unknown[] }>;
}

type Statement = string | NamedStatement;

/** Keys share this many locks. More would cost a batch a lock for each key, and batches would still collide. */
const LOCKS = 16;
const STRIPES = Array.from({ length: LOCKS }, (_, stripe) => stripe);
const CLEAN_UP_PAUSE_MS = 5000;
const CLEAN_UP_ROWS = 10_000;
/** A clean-up reads the whole table, so the pause grows with its duration. */
const PAUSE_PER_CLEAN_UP_MS = 100;

const NOT_PREPARED_HERE = ['26000', '42P05'];
const MISSING_OBJECT = ['3F000', '42P01', '42883'];
const MADE_BY_ANOTHER = ['23505', '42P06'];
const NOT_PERMITTED = ['42501'];
const SERIALIZATION_FAILURE = ['40001'];

/** Keeps limits in the table `weir.rate_limits`, which it makes on first use. */
export class PostgresStore extends SharedStore {
  protected readonly lanes = 1;
  protected readonly resends = false;
  private readonly expiryTimer = new ExpiryTimer(this.clock, CLEAN_UP_PAUSE_MS, () => this.cleanUp());
  private installed?: Promise<void>;
  private hasShortcuts = false;
  private prepares = true;

  constructor(
    private readonly pool: PostgresConnection,
    options?: StoreOptions,
  ) {
    super('', options);
    if (typeof pool?.query !== 'function') throw badOption('The connection', 'a pg Pool', typeof pool);
  }

  /** Makes the schema, the table and its functions if they are missing. Only then does it need the right to. */
  install(): Promise<void> {
    return (this.installed ??= this.installIfMissing().catch((error: unknown) => {
      this.installed = undefined;
      throw error;
    }));
  }

  override async close(): Promise<void> {
    await Promise.all([super.close(), this.expiryTimer.stop()]);
  }

  protected async swap(request: SwapRequest): Promise<SwapReply> {
    if (!this.hasShortcuts) await this.install();
    const { named, values } = this.callFor(request);
    const statement = this.prepares ? named : named.text;
    try {
      const { rows } = await this.pool.query(statement, values);
      const reply = toReply((rows[0] as { reply: string }).reply);
      const earliest = request.swaps.reduce(
        (least, swap) => (swap.next === UNCHANGED ? least : Math.min(least, swap.expiresAt)),
        Infinity,
      );
      this.expiryTimer.expect(earliest - reply.now, this.clock.now());
      return reply;
    } catch (error) {
      // Where the database's default isolation is stricter, a lost race is an error. Nothing was written.
      if (hasCode(error, SERIALIZATION_FAILURE)) return this.swap(request);
      // A pooler that hands out server connections by transaction may not keep prepared statements.
      if (typeof statement !== 'string' && hasCode(error, NOT_PREPARED_HERE)) {
        this.prepares = false;
        return this.swap(request);
      }
      if (hasCode(error, MISSING_OBJECT)) [this.installed, this.hasShortcuts] = [undefined, false];
      throw error;
    }
  }

  private callFor(request: SwapRequest): { named: NamedStatement; values: unknown[] } {
    const { swaps, notBefore, notAfter } = request;
    const lone = this.hasShortcuts && loneWrite(swaps);
    if (lone) {
      const { id, expected, next, expiresAt } = lone;
      return { named: WRITE, values: [stripeOf(id), id, expected, next, expiresAt, notBefore, notAfter] };
    }
    if (this.hasShortcuts && swaps.some(({ offer }) => offer !== ''))
      return { named: DRAW, values: [...toParameters(request), column(swaps, ({ offer }) => offer)] };
    return { named: SWAP, values: toParameters(request) };
  }

  private async installIfMissing(): Promise<void> {
    const found = await this.row<{ swaps: boolean; shortcuts: boolean }>(IS_INSTALLED);
    if (!found.swaps) {
      await this.pool.query(INSTALL_SWAP).catch((error: unknown) => {
        // Something that does not take the store's lock, such as a migration, made the schema at the same moment.
        if (!hasCode(error, MADE_BY_ANOTHER)) throw error;
        return this.pool.query(INSTALL_SWAP);
      });
    }
    try {
      if (!found.shortcuts) await this.pool.query(INSTALL_SHORTCUTS);
      this.hasShortcuts = true;
    } catch (error) {
      // The swap alone is exact, so a role that may create nothing works on a schema that Weir 0.1.0 installed.
      if (!hasCode(error, NOT_PERMITTED)) throw error;
      this.hasShortcuts = false;
    }
  }

  private async cleanUp(): Promise<number> {
    const startedAt = this.clock.now();
    try {
      const cleaned = await this.row<{ deleted: string; due_in_ms: string | null }>(CLEAN_UP, [
        CLEAN_UP_ROWS,
      ]);
      if (Number(cleaned.deleted) === CLEAN_UP_ROWS) return 0;
      const pauseMs = Math.max(CLEAN_UP_PAUSE_MS, (this.clock.now() - startedAt) * PAUSE_PER_CLEAN_UP_MS);
      this.expiryTimer.leastPauseMs = pauseMs;
      return Math.max(pauseMs, Number(cleaned.due_in_ms ?? Infinity));
    } catch {
      // Expired rows already read as absent, and the next write schedules another clean-up.
      return Infinity;
    }
  }

  private async row<Row>(statement: string, values?: unknown[]): Promise<Row> {
    return (await this.pool.query(statement, values)).rows[0] as Row;
  }
}

/** Keys differ mostly at their end. */
function stripeOf(id: string): number {
  return (id.charCodeAt(id.length - 1) + 7 * id.charCodeAt(id.length - 2) + id.length) % LOCKS;
}

function toParameters({ swaps, notBefore, notAfter }: SwapRequest): unknown[] {
  const numbers = (field: (swap: Swap) => number) => `{${swaps.map(field).join()}}`;
  const isLocked: boolean[] = [];
  // A comparison alone takes no lock and writes nothing.
  for (const { id, next, precedence } of swaps)
    if (next !== UNCHANGED || precedence !== '') isLocked[stripeOf(id)] = true;
  return [
    `{${STRIPES.filter((stripe) => isLocked[stripe]).join()}}`,
    column(swaps, ({ id }) => id),
    column(swaps, ({ expected }) => expected),
    column(swaps, ({ next }) => next),
    numbers(({ expiresAt }) => expiresAt),
    swaps.some(({ group }) => group > 0) ? numbers(({ group }) => group) : null,
    column(swaps, ({ precedence }) => precedence),
    notBefore,
    notAfter,
  ];
}

/** The time, then a line for each wrong guess: its index, a space or (for a draw) a tilde, and the key's text. */
function toReply(answer: string): SwapReply {
  if (!answer.includes('\n')) return { now: Number(answer), mismatches: [], draws: [] };
  const lines = answer.split('\n');
  const reply: SwapReply = { now: Number(lines.shift()), mismatches: [], draws: [] };
  for (const line of lines) {
    const end = line.search(/\D/);
    (line[end] === '~' ? reply.draws : reply.mismatches).push([parseInt(line), line.slice(end + 1)]);
  }
  return reply;
}

function hasCode(error: unknown, codes: string[]): boolean {
  return codes.includes((error as { code?: string } | undefined)?.code ?? '');
}
