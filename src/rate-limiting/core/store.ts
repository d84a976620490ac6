import type { Clock } from './clock.js';

/** How one kind of state is kept. Its text is longer than one character, and has no `|` and no line break. */
export interface Format<State> {
  encode(state: State): string;
  decode(text: string): State;
  /** When the store may forget it, on the store's clock. */
  expiresAt(state: State): number;
}

export interface Cell {
  /** From `toSpace`. */
  readonly space: string;
  readonly key: string;
}

export interface Update<State, Result> {
  format: Format<State>;
  cells: readonly Cell[];
  timeoutMs: number;
  /**
   * Gets each cell's state and the store's time, and writes by replacing items of `states`. It may be
   * called several times and only the last call counts, so it must change nothing else.
   */
  apply(states: (State | undefined)[], now: number): Result;
}

/** A store knows no algorithm: it supplies the time, and applies an update atomically. */
export interface Store {
  /** This process's clock, for waits. */
  readonly clock: Clock;
  /** Whether other processes may use the same state. */
  readonly shared: boolean;
  update<State, Result>(update: Update<State, Result>): Result | Promise<Result>;
  /** Stops background work until the store is next used. The connection stays open: it is the caller's. */
  close(): Promise<void>;
}

/** The length keeps name `a:b` with key `c` apart from name `a` with key `b:c`. */
export function toSpace(kind: 'rate' | 'slots' | 'hits' | 'block', name: string): string {
  return `${kind}:${name.length}:${name}:`;
}

/** One `Value` for each store, made on first use. */
export function perStore<Value>(make: (store: Store) => Value): (store: Store) => Value {
  const values = new WeakMap<Store, Value>();
  return (store) => values.get(store) ?? (values.set(store, make(store)).get(store) as Value);
}
