import { createHash } from 'node:crypto';
import type { Clock } from './clock.js';

/** How one kind of state is kept. Its text is longer than one character, and has none of `|~=;` and no line break. */
export interface Format<State> {
  encode(state: State): string;
  decode(text: string): State;
  /** When the store may forget it, on the store's clock. */
  expiresAt(state: State): number;
  /** When the state was last written. A time in the future shows that the store's clock has stepped back. */
  changedAt(state: State): number;
  /** The same state, with all of its times moved. */
  shift(state: State, byMs: number): State;
  /** Present if processes can draw on the state together. */
  draws?: Draws<State>;
}

/** A draw spends permits and changes nothing else, so draws that all fit may be made in any order. */
export interface Draws<State> {
  add(state: State, count: number, now: number): State;
  /** Whether both states are under one limit. An offer speaks for one limit, so a call under another cannot be in it. */
  shareLimit(state: State, other: State): boolean;
  /**
   * If a draw at `now` led from `before` to `after`: its permits, how many more there were,
   * and the longest that the state could matter after any draws.
   */
  between(before: State, after: State, now: number): { count: number; spare: number; lifeMs: number };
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
  /** True if a result that writes nothing may stand as soon as the states have been read, with no turn at writing. */
  isPure?: boolean;
  /** True if applying it twice is worse than not at all, so that a write which may have landed is not repeated. */
  mustNotRepeat?: boolean;
  /** Whether `result` only granted permits, and so stays right while other processes leave that many. */
  isDraw?(result: Result): boolean;
  /** The permits of that draw, if the update is pure and has one cell. A store may then take some draws and not others. */
  drawSize?: number;
  /** Grants the permits of such a result again, on states in which other processes drew first. */
  redraw?(states: (State | undefined)[], now: number, result: Result): Result;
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

/** A short, plain stand-in for a key that a store cannot keep as it is. */
export function digestOf(key: string): string {
  return `#${createHash('sha256').update(key, 'utf16le').digest('base64url')}`;
}

/** One `Value` for each store, made on first use. */
export function perStore<Value>(make: (store: Store) => Value): (store: Store) => Value {
  const values = new WeakMap<Store, Value>();
  return (store) => values.get(store) ?? (values.set(store, make(store)).get(store) as Value);
}
