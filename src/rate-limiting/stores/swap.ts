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
  /**
   * On a mismatch, the store appends `|` and this to the text it holds, in place of any claim that sorts later.
   * Empty for none. See `claims.ts`.
   */
  claim: string;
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
}

/** One field of every swap, a line each. Drivers and servers handle one long value faster than many short ones. */
export function column(swaps: readonly Swap[], field: (swap: Swap) => string | number): string {
  return swaps.map(field).join('\n');
}
