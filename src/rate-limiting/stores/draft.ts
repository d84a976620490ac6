import type { Format } from '../core/store.js';
import type { Guess } from './guesses.js';
import type { Ledger } from './ledger.js';
import { type Swap, UNCHANGED } from './swap.js';

/** One key's part in a batch. Keys that jobs use together form a group, which succeeds or fails as one. Its leader speaks for it. */
export interface Draft extends Swap {
  guess: Guess;
  format: Format<unknown>;
  /** The state that the jobs started from, and the one that they have left so far. */
  before: unknown;
  state: unknown;
  ledger: Ledger | undefined;
  leader: Draft | undefined;
  losingSince: number | undefined;
  losses: number;
  onlyDraws: boolean;
  /** The size that all of its jobs' draws have, or 0 if they differ. */
  drawSize: number | undefined;
  /** Permits that the store took by the offer, and that no job has been given yet. */
  drawnLeft: number;
  standsBack: boolean;
  /** `drawn`: the guess was wrong, and the store took the offer. */
  outcome: 'swapped' | 'drawn' | 'lost';
}

export function newDraft(guess: Guess, format: Format<unknown>, state: unknown): Draft {
  return {
    id: guess.id,
    group: 0,
    expected: guess.text,
    next: UNCHANGED,
    expiresAt: 0,
    keepsExpiry: false,
    precedence: '',
    offer: '',
    guess,
    format,
    before: guess.state,
    state,
    ledger: undefined,
    leader: undefined,
    losingSince: undefined,
    losses: 0,
    onlyDraws: true,
    drawSize: undefined,
    drawnLeft: Infinity,
    standsBack: false,
    outcome: 'swapped',
  };
}

export function joinGroup(draft: Draft, leader: Draft): void {
  const other = leaderOf(draft);
  if (other === leader) return;
  other.leader = leader;
  leader.group ||= leader.guess.draftIndex + 1;
  leader.losingSince = earlier(leader.losingSince, other.losingSince);
  leader.losses = Math.max(leader.losses, other.losses);
  leader.onlyDraws &&= other.onlyDraws;
}

/** Makes what the draft wrote the key's next guess. */
export function remember({ guess, next, state, ledger, expiresAt }: Draft, clockOffset: number): void {
  guess.text = next;
  guess.state = state;
  guess.ledger = ledger;
  guess.precedence = undefined;
  guess.expiresAt = expiresAt;
  if (state !== undefined) guess.goneAt = expiresAt - clockOffset;
}

export function leaderOf(draft: Draft): Draft {
  return draft.leader ? (draft.leader = leaderOf(draft.leader)) : draft;
}

export function earlier(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || (b !== undefined && b < a) ? b : a;
}
