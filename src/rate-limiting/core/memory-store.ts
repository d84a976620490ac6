import { type Clock, steady, systemClock } from './clock.js';
import { ExpiryTimer } from './expiry-timer.js';
import { type Cell, digestOf, type Format, type Store, type Update } from './store.js';

export interface StoreOptions {
  /** For tests. Default: the process's monotonic clock. */
  clock?: Clock;
}

type Expiry<State> = Pick<Format<State>, 'expiresAt'>;

interface Table<State> {
  expiry: Expiry<State>;
  states: Map<string, State>;
}

const LONGEST_KEPT_KEY = 250;
const CLEAN_UP_PAUSE_MS = 1000;
/** A clean-up gives the event loop back after this many keys. */
const CLEAN_UP_SLICE = 10_000;
/** The pause grows with the number of keys, so that cleaning stays a small share of the time. */
const KEYS_PER_PAUSE_MS = 100;

/** Keeps limits in this process alone. */
export class MemoryStore implements Store {
  readonly shared = false;
  readonly clock: Clock;
  private readonly tables = new Map<string, Table<unknown>>();
  private readonly expiryTimer: ExpiryTimer;
  private cleaning?: Generator<number, number>;

  constructor({ clock }: StoreOptions = {}) {
    this.clock = clock ? steady(clock) : systemClock;
    this.expiryTimer = new ExpiryTimer(this.clock, CLEAN_UP_PAUSE_MS, () => {
      const { done, value } = (this.cleaning ??= this.cleanUp()).next();
      if (done) this.cleaning = undefined;
      return value;
    });
  }

  /** How many keys it holds. */
  get size(): number {
    let size = 0;
    for (const { states } of this.tables.values()) size += states.size;
    return size;
  }

  update<State, Result>(update: Update<State, Result>): Result {
    const now = this.clock.now();
    const states = update.cells.map(({ space, key }) => this.get<State>(space, key));
    const result = update.apply(states, now);
    update.cells.forEach((cell, index) => this.set(update.format, cell, states[index], now));
    return result;
  }

  get<State>(space: string, key: string): State | undefined {
    return this.statesOf<State>(space)?.get(shortened(key));
  }

  statesOf<State>(space: string): Map<string, State> | undefined {
    return this.tables.get(space)?.states as Map<string, State> | undefined;
  }

  set<State>(expiry: Expiry<State>, { space, key }: Cell, state: State | undefined, now: number): void {
    let states = this.statesOf<State>(space);
    if (state === undefined) {
      // The clean-up drops the empty table.
      if (states?.delete(shortened(key)) && states.size === 0) this.expiryTimer.expect(0, now);
      return;
    }
    if (!states) this.tables.set(space, { expiry, states: (states = new Map()) });
    states.set(shortened(key), state);
    this.expiryTimer.expect(expiry.expiresAt(state) - now, now);
  }

  /** Forgets everything. */
  clear(): void {
    this.tables.clear();
    this.cleaning = undefined;
  }

  close(): Promise<void> {
    return this.expiryTimer.stop();
  }

  private *cleanUp(): Generator<number, number> {
    const now = this.clock.now();
    let earliest = Infinity;
    let seen = 0;
    for (const [space, { expiry, states }] of this.tables) {
      for (const [key, state] of states) {
        const expiresAt = expiry.expiresAt(state);
        if (expiresAt <= now) states.delete(key);
        else earliest = Math.min(earliest, expiresAt);
        if (++seen % CLEAN_UP_SLICE === 0) yield 0;
      }
      if (states.size === 0) this.tables.delete(space);
    }
    if (this.tables.size === 0) return Infinity;
    // Keys added behind the clean-up while it paused were not seen, and their timer was overtaken by its own.
    const dueInMs = seen < CLEAN_UP_SLICE ? earliest - now : 0;
    return Math.max(dueInMs, CLEAN_UP_PAUSE_MS, this.size / KEYS_PER_PAUSE_MS);
  }
}

/** Callers may choose their keys. A long one would hold its memory, and V8 hashes very long strings by length alone. */
function shortened(key: string): string {
  return key.length > LONGEST_KEPT_KEY ? digestOf(key) : key;
}
