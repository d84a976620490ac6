import type { StoreOptions } from '../core/memory-store.js';
import { badOption } from '../core/option-checks.js';
import { Sweeper } from '../core/sweeper.js';
import { INSTALL, IS_INSTALLED, SWAP, SWEEP } from './postgres-schema.js';
import { SharedStore } from './shared-store.js';
import { column, type Swap, type SwapReply, type SwapRequest, UNCHANGED } from './swap.js';

/** A pg `Pool`. */
export interface PostgresConnection {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
}

/** Keys share this many locks. More would cost a batch a lock for each key, and batches would still collide. */
const LOCKS = 16;
const SWEEP_PAUSE_MS = 5000;
const SWEEP_ROWS = 10_000;
/** A sweep reads the whole table, so the pause grows with its duration. */
const PAUSE_PER_SWEEP_MS = 100;

const MISSING_OBJECT = ['3F000', '42P01', '42883'];
const MADE_BY_ANOTHER = ['23505', '42P06'];
const SERIALIZATION_FAILURE = ['40001'];

/** Keeps limits in the table `weir.rate_limits`, which it makes on first use. */
export class PostgresStore extends SharedStore {
  protected readonly lanes = 1;
  private readonly sweeper = new Sweeper(this.clock, SWEEP_PAUSE_MS, () => this.sweep());
  private installed?: Promise<void>;

  constructor(
    private readonly pool: PostgresConnection,
    options?: StoreOptions,
  ) {
    super('', options);
    if (typeof pool?.query !== 'function') throw badOption('The connection', 'a pg Pool', typeof pool);
  }

  /** Makes the schema, the table and its function if they are missing. Only then does it need the right to. */
  install(): Promise<void> {
    return (this.installed ??= this.installIfMissing().catch((error: unknown) => {
      this.installed = undefined;
      throw error;
    }));
  }

  override async close(): Promise<void> {
    await Promise.all([super.close(), this.sweeper.stop()]);
  }

  protected async swap(request: SwapRequest): Promise<SwapReply> {
    await this.install();
    try {
      const { reply } = await this.row<{ reply: string }>(SWAP, toParameters(request));
      const [time, ...lines] = reply.split('\n');
      const now = Number(time);
      const earliest = request.swaps.reduce(
        (least, swap) => (swap.next === UNCHANGED ? least : Math.min(least, swap.expiresAt)),
        Infinity,
      );
      this.sweeper.expect(earliest - now, this.clock.now());
      return { now, mismatches: lines.map((line) => [parseInt(line), line.slice(line.indexOf(' ') + 1)]) };
    } catch (error) {
      // Where the database's default isolation is stricter, a lost race is an error. Nothing was written.
      if (hasCode(error, SERIALIZATION_FAILURE)) return this.swap(request);
      if (hasCode(error, MISSING_OBJECT)) this.installed = undefined;
      throw error;
    }
  }

  private async installIfMissing(): Promise<void> {
    if ((await this.row<{ installed: boolean }>(IS_INSTALLED)).installed) return;
    await this.pool.query(INSTALL).catch((error: unknown) => {
      // Something that does not take the store's lock, such as a migration, made the schema at the same moment.
      if (!hasCode(error, MADE_BY_ANOTHER)) throw error;
      return this.pool.query(INSTALL);
    });
  }

  private async sweep(): Promise<number> {
    const startedAt = this.clock.now();
    try {
      const swept = await this.row<{ deleted: string; due_in_ms: string | null }>(SWEEP, [SWEEP_ROWS]);
      if (Number(swept.deleted) === SWEEP_ROWS) return 0;
      const pauseMs = Math.max(SWEEP_PAUSE_MS, (this.clock.now() - startedAt) * PAUSE_PER_SWEEP_MS);
      return Math.max(pauseMs, Number(swept.due_in_ms ?? Infinity));
    } catch {
      // Expired rows already read as absent, and the next write schedules another sweep.
      return Infinity;
    }
  }

  private async row<Row>(text: string, values?: unknown[]): Promise<Row> {
    return (await this.pool.query(text, values)).rows[0] as Row;
  }
}

/** Keys differ mostly at their end. */
function stripeOf(id: string): number {
  return (id.charCodeAt(id.length - 1) + 7 * id.charCodeAt(id.length - 2) + id.length) % LOCKS;
}

function toParameters({ swaps, notBefore, notAfter }: SwapRequest): unknown[] {
  const numbers = (field: (swap: Swap) => number) => `{${swaps.map(field).join()}}`;
  // A comparison alone takes no lock and writes nothing.
  const written = swaps.filter(({ next, claim }) => next !== UNCHANGED || claim !== '');
  const locks = Uint16Array.from(new Set(written.map(({ id }) => stripeOf(id)))).sort();
  return [
    `{${locks.join()}}`,
    column(swaps, ({ id }) => id),
    column(swaps, ({ expected }) => expected),
    column(swaps, ({ next }) => next),
    numbers(({ expiresAt }) => expiresAt),
    swaps.some(({ group }) => group > 0) ? numbers(({ group }) => group) : null,
    column(swaps, ({ claim }) => claim),
    notBefore,
    notAfter,
  ];
}

function hasCode(error: unknown, codes: string[]): boolean {
  return codes.includes((error as { code?: string } | undefined)?.code ?? '');
}
