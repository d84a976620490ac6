import type { MemoryStore } from '../core/memory-store.js';
import type { Format, Update } from '../core/store.js';
import { type Claim, formatClaim, splitClaim } from './claims.js';
import type { Swap } from './swap.js';

export interface Job {
  update: Update<unknown, unknown>;
  /** The store's key for each cell. */
  ids: string[];
  submittedAt: number;
  /** When it first lost a race, on the store's clock; until then, `Infinity`. */
  losingSince: number;
  /** When it was first sent, on the local clock. */
  firstSentAt?: number;
  result?: unknown;
}

/** What this process last knew a key to hold. It is only a guess, which every swap checks. */
interface Guess {
  text: string;
  state: unknown;
  claim?: Claim;
  /** On the local clock. */
  forgetAt: number;
}

/** Jobs that share keys, and so succeed or fail together. */
interface Group {
  index: number;
  mergedInto?: Group;
  losingSince: number;
  standsBack: boolean;
  failed: boolean;
}

interface Draft {
  id: string;
  format: Format<unknown>;
  guess: Guess;
  state: unknown;
  group: Group;
}

/** A key outlives its state by this, the most a decision may be late, so that a late one still finds it. */
export const GRACE_MS = 1000;
const MOST_GUESSES = 100_000;
const ABSENT: Guess = { text: '', state: undefined, forgetAt: Infinity };
const guessExpiry = { expiresAt: (guess: Guess) => guess.forgetAt };

/** Decides a batch of jobs against guessed states, and says which swaps would make those decisions true. */
export class SwapPlan {
  readonly swaps: Swap[];
  private readonly drafts: Draft[] = [];
  private readonly draftsById = new Map<string, Draft>();
  private readonly groups: Group[];

  constructor(
    private readonly jobs: Job[],
    private readonly guesses: MemoryStore,
    private readonly time: { now: number; localNow: number; claimMs: number },
  ) {
    this.groups = jobs.map((job, index) => this.decide(job, index));
    for (const { guess, group } of this.drafts) {
      const { claim } = guess;
      if (claim && claim.until > time.now && claim.since < root(group).losingSince)
        root(group).standsBack = true;
    }
    this.swaps = this.drafts.map((draft) => this.toSwap(draft));
  }

  /** Learns from the store's reply, and returns the jobs that must be tried again, now or after a pause. */
  conclude(
    mismatches: [number, string][],
    inTime: boolean,
    clockOffset: number,
  ): { lost: Job[]; standingBack: Job[] } {
    for (const [index, text] of mismatches) {
      const draft = this.drafts[index] as Draft;
      const { value, claim } = splitClaim(text);
      root(draft.group).failed = true;
      this.remember(draft, clockOffset, text, value === '' ? undefined : draft.format.decode(value), claim);
    }
    this.drafts.forEach((draft, index) => {
      const { next } = this.swaps[index] as Swap;
      if (inTime && next !== undefined && !root(draft.group).failed)
        this.remember(draft, clockOffset, next, draft.state);
    });

    const lost: Job[] = [];
    const standingBack: Job[] = [];
    this.jobs.forEach((job, index) => {
      const { failed, standsBack } = root(this.groups[index] as Group);
      if (inTime && (failed || standsBack)) job.losingSince = Math.min(job.losingSince, this.time.now);
      if (failed || !inTime) lost.push(job);
      else if (standsBack) standingBack.push(job);
    });
    return { lost, standingBack };
  }

  private decide(job: Job, index: number): Group {
    let group: Group | undefined;
    const drafts = job.ids.map((id) => {
      let draft = this.draftsById.get(id);
      if (draft) {
        group = group ? merge(group, root(draft.group)) : root(draft.group);
        return draft;
      }
      group ??= { index, mergedInto: undefined, losingSince: Infinity, standsBack: false, failed: false };
      const known = this.guesses.statesOf<Guess>('')?.get(id);
      const guess = known && known.forgetAt >= this.time.localNow ? known : ABSENT;
      draft = { id, format: job.update.format, guess, state: guess.state, group };
      this.draftsById.set(id, draft);
      this.drafts.push(draft);
      return draft;
    });
    const states = drafts.map(({ state }) => state);
    job.result = job.update.apply(states, this.time.now);
    drafts.forEach((draft, position) => (draft.state = states[position]));

    const joined = group as Group;
    joined.losingSince = Math.min(joined.losingSince, job.losingSince);
    return joined;
  }

  private toSwap({ id, format, guess, state, group }: Draft): Swap {
    const { index, losingSince, standsBack } = root(group);
    const until = this.time.now + this.time.claimMs;
    const claim = losingSince === Infinity ? '' : formatClaim({ since: losingSince, until });
    const swap: Swap = { id, group: index, expected: guess.text, next: undefined, expiresAt: 0, claim };
    // Writing is also how a used or lapsed claim is cleared.
    if (standsBack || (state === guess.state && !guess.claim)) return swap;
    swap.next = state === undefined ? '' : format.encode(state);
    swap.expiresAt = state === undefined ? 0 : format.expiresAt(state) + GRACE_MS;
    return swap;
  }

  private remember(
    { id, format }: Draft,
    clockOffset: number,
    text: string,
    state: unknown,
    claim?: Claim,
  ): void {
    const known = this.guesses.statesOf<Guess>('');
    if (known && known.size >= MOST_GUESSES) known.clear();
    const guess =
      state === undefined
        ? undefined
        : { text, state, claim, forgetAt: format.expiresAt(state) + GRACE_MS - clockOffset };
    this.guesses.set(guessExpiry, { space: '', key: id }, guess, this.time.localNow);
  }
}

function root(group: Group): Group {
  let top = group;
  while (top.mergedInto) top = top.mergedInto;
  return top;
}

function merge(a: Group, b: Group): Group {
  if (a === b) return a;
  const [older, newer] = a.index < b.index ? [a, b] : [b, a];
  newer.mergedInto = older;
  older.losingSince = Math.min(older.losingSince, newer.losingSince);
  return older;
}
