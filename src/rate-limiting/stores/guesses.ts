import type { MemoryStore } from '../core/memory-store.js';
import { type Cell, digestOf } from '../core/store.js';
import type { Ledger } from './ledger.js';
import type { Precedence } from './precedence.js';

/** What this process last knew a key to hold. It is only a guess, which every swap checks. */
export interface Guess {
  /** The key in the store. */
  readonly id: string;
  text: string;
  state: unknown;
  ledger: Ledger | undefined;
  precedence: Precedence | undefined;
  /** True once a guess was wrong, which shows that other processes use the key. */
  isShared: boolean;
  /** The expiry that this process wrote with `text`, on the store's clock. 0 if it only read the text. */
  expiresAt: number;
  /** When the store drops the key, on the local clock. */
  goneAt: number;
  /** Its place in the batch that is being planned, if it is in it. */
  draftIndex: number;
}

const MOST_GUESSES = 100_000;
const PLAIN_ID = /^[ -~]{0,250}$/;
const expiry = { expiresAt: (guess: Guess) => guess.goneAt };

export class Guesses {
  private added = 0;

  constructor(
    private readonly memory: MemoryStore,
    private readonly idPrefix: string,
  ) {}

  /** A key that is not known is guessed to be absent. */
  get(cell: Cell, localNow: number): Guess {
    const known = this.memory.get<Guess>(cell.space, cell.key);
    if (known && known.goneAt >= localNow) return known;
    const id = known?.id ?? this.idPrefix + toId(cell);
    const guess = {
      id,
      text: '',
      state: undefined,
      ledger: undefined,
      precedence: undefined,
      isShared: false,
      expiresAt: 0,
      goneAt: localNow,
      draftIndex: 0,
    };
    this.memory.set(expiry, cell, guess, localNow);
    this.added++;
    return guess;
  }

  /** Only between plans, each of which needs one guess for a key. */
  trim(): void {
    if (this.added < MOST_GUESSES / 10) return;
    this.added = 0;
    if (this.memory.size > MOST_GUESSES) this.memory.clear();
  }
}

/** Long keys, and characters that a database may refuse or alter, are hashed, so that no key can fail its batch. */
function toId({ space, key }: Cell): string {
  const id = space + key;
  return PLAIN_ID.test(id) ? id : digestOf(id);
}
