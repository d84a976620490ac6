/** One key's part in a compare-and-swap. An absent key has the empty text. */
export interface Swap {
  id: string;
  /** The swaps of one group are applied all or none. */
  group: number;
  expected: string;
  /** Undefined to compare only. */
  next?: string;
  /** When the store drops `next`. */
  expiresAt: number;
  /**
   * On a mismatch, the store appends `|` and this to the text it holds, in place of any claim that sorts later.
   * Empty for none. See `claims.ts`.
   */
  claim: string;
}

/** Nothing is written unless the store's clock lies between `notBefore` and `notAfter`. */
export interface SwapRequest {
  swaps: Swap[];
  notBefore: number;
  notAfter: number;
}

export interface SwapReply {
  now: number;
  /** The swaps that did not find what they expected, and the text that is there now. */
  mismatches: [index: number, actual: string][];
}
