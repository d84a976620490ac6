import type { Format } from '../core/store.js';
import { uniqueId } from '../core/unique-id.js';

/**
 * A key that several processes draw on is kept as a ledger, so that they do not conflict:
 *
 *     <state> ~<id>~<total>~<base>=<total>;<time>=<total>;<time>=<total>;
 *
 * `total` counts the permits drawn since the ledger was opened. Any other kind of write closes it.
 * A process sends an offer with its swap: "there are permits until the total reaches this". If the swap's guess is
 * wrong, the store takes as much of the draw as fits, and adds a note of its time and the new total. Readers fold the notes
 * into `base` with the limiter's own functions, and each offer brings a newer base, which replaces the notes that it covers.
 *
 * A swap whose guess was right leaves no notes, and `state` is then exact. Beside notes it is a cautious summary, for
 * Weir 0.1.0, which reads nothing else: the latest drawer's state, plus the permits that it had not seen.
 */
export interface Ledger {
  id: string;
  total: number;
}

/** What a stored value holds. */
export interface Reading {
  state: unknown;
  ledger?: Ledger;
  /** The state before the latest note, if there are notes. */
  previous?: unknown;
  /** The permits of that note. */
  latestCount?: number;
}

/** Totals stay below twice this, where Lua's numbers are still exact. */
const LARGEST_TOTAL = 2 ** 50;

export function read(value: string, format: Format<unknown>): Reading {
  if (value === '') return { state: undefined };
  const [summary = '', id, total, notes] = value.split('~');
  const ledger = id === undefined ? undefined : { id, total: Number(total) };
  if (!notes) return { state: format.decode(summary), ledger };

  const [base = '', ...numbers] = notes.split(/[=;]/);
  let [state, previous, count] = [format.decode(base), undefined as unknown, 0];
  for (let index = 1; index + 1 < numbers.length; index += 2) {
    count = Number(numbers[index + 1]) - Number(numbers[index - 1]);
    previous = state;
    state = format.draws?.add(state, count, Number(numbers[index]));
  }
  return { state, ledger, previous, latestCount: count };
}

export interface Draw {
  /** What the key holds if the guess was right. */
  next: string;
  ledger: Ledger;
  /** `<id>~<total seen>~<most total>~<count>~<step>~<time>~<base>`; empty for the draw that opens a ledger. */
  offer: string;
  /** The longest that the key can matter after this draw, whatever others have drawn. */
  lifeMs: number;
}

/**
 * The write from `before` to `after` as a draw, if that is all it is. `text` is `after`, encoded.
 * The store may take any multiple of `step` permits, or with a `step` of 0 only all of them.
 */
export function toDraw(
  before: Reading,
  after: unknown,
  text: string,
  format: Format<unknown>,
  now: number,
  step: number,
): Draw | undefined {
  const { draws } = format;
  if (!draws || !before.state || !after) return undefined;
  const { count, spare, lifeMs } = draws.between(before.state, after, now);
  const { id, total: seen } = before.ledger ?? { id: uniqueId(), total: 0 };
  const total = seen + count;
  if (count < 1 || total > LARGEST_TOTAL || format.encode(draws.add(before.state, count, now)) !== text)
    return undefined;
  const most = Math.min(total + spare, LARGEST_TOTAL);
  const offer = before.ledger
    ? [id, seen, most, count, step || count, now, format.encode(before.state)].join('~')
    : '';
  return { next: [`${text} `, id, total, ''].join('~'), ledger: { id, total }, offer, lifeMs };
}
