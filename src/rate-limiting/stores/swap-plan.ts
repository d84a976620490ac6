import type { Cell, Format, Update } from '../core/store.js';
import { type Claim, formatClaim, splitClaim } from './claims.js';
import type { Guess, Guesses } from './guesses.js';
import { type Swap, UNCHANGED } from './swap.js';

export interface Job {
  update: Update<unknown, unknown>;
  /** On the local clock, as is `firstSentAt`. */
  submittedAt: number;
  firstSentAt: number | undefined;
  /** When it first lost a race, on the store's clock. */
  losingSince: number | undefined;
  result: unknown;
}

export interface PlanTime {
  now: number;
  localNow: number;
  claimMs: number;
}

/** Keys that jobs use together form a group, which succeeds or fails as one. Its leader speaks for it. */
interface Draft extends Swap {
  guess: Guess;
  format: Format<unknown>;
  state: unknown;
  leader: Draft | undefined;
  losingSince: number | undefined;
  standsBack: boolean;
  failed: boolean;
}

/** A key outlives its state by this, the most a decision may be late, so that a late one still finds it. */
export const GRACE_MS = 1000;

/** Decides a batch of jobs against guessed states, and says which swaps would make those decisions true. */
export class SwapPlan {
  private readonly drafts: Draft[] = [];
  private readonly draftOfJob: Draft[];

  constructor(
    private readonly jobs: Job[],
    private readonly guesses: Guesses,
    private readonly time: PlanTime,
  ) {
    guesses.trim();
    this.draftOfJob = jobs.map((job) => this.decide(job));
    for (const draft of this.drafts) {
      const { claim } = draft.guess;
      const leader = leaderOf(draft);
      if (claim && claim.until > time.now && claim.since < (leader.losingSince ?? Infinity))
        leader.standsBack = true;
    }
    for (const draft of this.drafts) this.finish(draft);
  }

  get swaps(): readonly Swap[] {
    return this.drafts;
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
      leaderOf(draft).failed = true;
      remember(draft, clockOffset, text, value === '' ? undefined : draft.format.decode(value), claim);
    }
    for (const draft of inTime ? this.drafts : []) {
      if (draft.next !== UNCHANGED && !leaderOf(draft).failed)
        remember(draft, clockOffset, draft.next, draft.state);
    }

    const lost: Job[] = [];
    const standingBack: Job[] = [];
    this.jobs.forEach((job, index) => {
      const { failed, standsBack } = leaderOf(this.draftOfJob[index] as Draft);
      if (inTime && (failed || standsBack)) job.losingSince ??= this.time.now;
      if (failed || !inTime) lost.push(job);
      else if (standsBack) standingBack.push(job);
    });
    return { lost, standingBack };
  }

  private decide(job: Job): Draft {
    const { cells, format } = job.update;
    const drafts = cells.map((cell) => this.draftOf(cell, format));
    const states = drafts.map(({ state }) => state);
    job.result = job.update.apply(states, this.time.now);

    const leader = leaderOf(drafts[0] as Draft);
    leader.losingSince = earlier(leader.losingSince, job.losingSince);
    drafts.forEach((draft, index) => {
      draft.state = states[index];
      const other = leaderOf(draft);
      if (other === leader) return;
      other.leader = leader;
      leader.group ||= leader.guess.draftIndex + 1;
      leader.losingSince = earlier(leader.losingSince, other.losingSince);
    });
    return leader;
  }

  private draftOf(cell: Cell, format: Format<unknown>): Draft {
    const guess = this.guesses.get(cell, this.time.localNow);
    const known = guess.draftIndex < this.drafts.length ? this.drafts[guess.draftIndex] : undefined;
    if (known?.guess === guess) return known;
    const { id, text, state } = guess;
    const draft: Draft = {
      id,
      group: 0,
      expected: text,
      next: UNCHANGED,
      expiresAt: 0,
      claim: '',
      guess,
      format,
      state,
      leader: undefined,
      losingSince: undefined,
      standsBack: false,
      failed: false,
    };
    guess.draftIndex = this.drafts.push(draft) - 1;
    return draft;
  }

  private finish(draft: Draft): void {
    const { state, guess, format } = draft;
    const { group, losingSince, standsBack } = leaderOf(draft);
    draft.group = group;
    if (losingSince !== undefined)
      draft.claim = formatClaim({ since: losingSince, until: this.time.now + this.time.claimMs });
    // Writing is also how a used or lapsed claim is cleared.
    if (standsBack || (state === guess.state && !guess.claim)) return;
    draft.next = state === undefined ? '' : format.encode(state);
    draft.expiresAt = state === undefined ? 0 : format.expiresAt(state) + GRACE_MS;
  }
}

function remember(
  { guess, format }: Draft,
  clockOffset: number,
  text: string,
  state: unknown,
  claim?: Claim,
): void {
  guess.text = text;
  guess.state = state;
  guess.claim = claim;
  if (state !== undefined) guess.goneAt = format.expiresAt(state) + GRACE_MS - clockOffset;
}

function leaderOf(draft: Draft): Draft {
  return draft.leader ? (draft.leader = leaderOf(draft.leader)) : draft;
}

function earlier(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || (b !== undefined && b < a) ? b : a;
}
