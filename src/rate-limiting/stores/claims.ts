/**
 * Under plain compare-and-swap, the process nearest to the store can win a hot key every time. So one that
 * keeps losing leaves a claim on the key, and calls younger than the claim stand back until it is used or lapses.
 */
export interface Claim {
  /** When the claimant's oldest call was first tried. */
  since: number;
  until: number;
}

/** Claims sort by age as text. */
export function formatClaim({ since, until }: Claim): string {
  return `${String(since).padStart(15, '0')} ${until}`;
}

export function splitClaim(text: string): { value: string; claim?: Claim } {
  const [value = '', claimText] = text.split('|');
  if (claimText === undefined) return { value };
  const [since = 0, until = 0] = claimText.split(' ').map(Number);
  return { value, claim: { since, until } };
}
