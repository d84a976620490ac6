/** One key's part in a compare-and-swap. An absent key has the empty text. No field holds a line break. */
export interface Swap {
  id: string;
  /** Swaps with the same number are applied all or none. 0 stands alone. */
  group: number;
  expected: string;
  /** `UNCHANGED` to compare only. */
  next: string;
  /** When the store drops `next`. */
  expiresAt: number;
  /** True if the key already has that expiry, provided that it holds `expected`. */
  keepsExpiry: boolean;
  /**
   * On a mismatch, the store appends `|` and this to the text it holds, in place of any precedence that sorts later.
   * Empty for none. See `precedence.ts`.
   */
  precedence: string;
  /** On a mismatch, the store adds this draw to the key's ledger if it still fits. Empty for none. See `ledger.ts`. */
  offer: string;
}

export const UNCHANGED = '=';

/** Nothing is written unless the store's clock lies between `notBefore` and `notAfter`. */
export interface SwapRequest {
  swaps: readonly Swap[];
  notBefore: number;
  notAfter: number;
}

export interface SwapReply {
  now: number;
  /** The swaps that did not find what they expected, and the text that is there now. */
  mismatches: [index: number, actual: string][];
  /** The swaps whose offer held, and the ledger with their draw. It was written unless their group had a mismatch. */
  draws: [index: number, ledger: string][];
}

/** The swap, if there is just one and it only replaces a text. Each store has a cheaper command for that. */
export function loneWrite(swaps: readonly Swap[]): Swap | undefined {
  const swap = swaps.length === 1 ? swaps[0] : undefined;
  return swap && swap.next !== UNCHANGED && swap.next !== '' && !swap.precedence && !swap.offer
    ? swap
    : undefined;
}

/** One field of every swap, a line each. Drivers and servers handle one long value faster than many short ones. */
export function column(swaps: readonly Swap[], field: (swap: Swap) => string | number): string {
  return swaps.map(field).join('\n');
}
