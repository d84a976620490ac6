import type { Cell, Format, Update } from '../core/store.js';
import { type Draft, earlier, joinGroup, leaderOf, newDraft, remember } from './draft.js';
import type { Guesses } from './guesses.js';
import { read, type Reading, toDraw } from './ledger.js';
import { formatPrecedence, splitPrecedence } from './precedence.js';
import { type SwapReply, type SwapRequest, UNCHANGED } from './swap.js';

export interface Job {
  update: Update<unknown, unknown>;
  /** On the local clock, as is `firstSentAt`. */
  submittedAt: number;
  firstSentAt: number | undefined;
  /** When it first lost a race, on the store's clock. */
  losingSince: number | undefined;
  /** How often it has lost a race, and not merely stood back for another process. */
  losses: number;
  result: unknown;
}

export interface PlanTime {
  /** A guess at the store's clock. */
  now: number;
  localNow: number;
  /** The store writes nothing if its clock is later than `now` by more than this. */
  latenessMs: number;
  /** The connection may send a command again, long after the store has applied it. */
  resends: boolean;
}

interface Unfinished {
  lost: readonly Job[];
  /** Those that leave a key to the process that has precedence on it. */
  standingBack: readonly Job[];
}

const ALL_FINISHED: Unfinished = { lost: [], standingBack: [] };

/** A key outlives its state by this, the most a decision may be late, so that a late one still finds it. */
export const GRACE_MS = 1000;
/** Two clocks that tick in milliseconds, out of step. */
const ROUNDING_MS = 2;

/**
 * A draw may lose this often while it learns a key's state and which process's ledger was opened. Precedence would stop
 * every other draw, and each of those would then ask for it in turn, so a draw does not ask sooner.
 */
const LOSSES_TO_FIND_A_LEDGER = 3;

/** Decides a batch of jobs against guessed states, and says which swaps would make those decisions true. */
export class SwapPlan {
  readonly request: SwapRequest;
  private readonly drafts: Draft[] = [];
  private readonly draftsOfJob: Draft[][];
  private someStandBack = false;

  constructor(
    private readonly jobs: readonly Job[],
    private readonly guesses: Guesses,
    private readonly time: PlanTime,
  ) {
    guesses.trim();
    this.draftsOfJob = jobs.map((job) => this.decide(job));
    for (const draft of this.drafts)
      if (this.mustStandBack(draft)) this.someStandBack = leaderOf(draft).standsBack = true;
    for (const draft of this.drafts) this.finish(draft);
    this.request = {
      swaps: this.drafts,
      notBefore: time.now - ROUNDING_MS,
      notAfter: time.now + time.latenessMs,
    };
  }

  /** Learns from the store's reply, and returns the jobs that must be tried again, now or after a pause. */
  conclude(reply: SwapReply, clockOffset: number): Unfinished {
    const inTime = reply.now >= this.request.notBefore && reply.now <= this.request.notAfter;
    if (!inTime || reply.mismatches.length > 0 || reply.draws.length > 0 || this.someStandBack)
      return this.reconcile(reply, inTime, clockOffset);
    for (const draft of this.drafts) if (draft.next !== UNCHANGED) remember(draft, clockOffset);
    return ALL_FINISHED;
  }

  private reconcile(reply: SwapReply, inTime: boolean, clockOffset: number): Unfinished {
    for (const [index, text] of reply.mismatches) {
      const draft = this.drafts[index] as Draft;
      leaderOf(draft).outcome = 'lost';
      this.learn(draft, text, clockOffset);
      draft.before = draft.guess.state;
    }
    if (!inTime) {
      const mayBeResent = this.time.resends && reply.now > this.request.notAfter;
      const lost = this.jobs.filter((job, index) => !(mayBeResent && this.mayHaveLanded(job, index)));
      return { lost, standingBack: [] };
    }

    for (const draft of this.drafts) {
      if (draft.next !== UNCHANGED && leaderOf(draft).outcome !== 'lost') remember(draft, clockOffset);
      draft.state = draft.before;
    }
    for (const [index, text] of reply.draws) {
      const draft = this.drafts[index] as Draft;
      const leader = leaderOf(draft);
      if (leader.outcome !== 'lost') leader.outcome = 'drawn';
      const reading =
        leader.outcome === 'lost' ? read(text, draft.format) : this.learn(draft, text, clockOffset);
      draft.state = reading.previous;
      draft.drawnLeft = reading.latestCount ?? 0;
    }

    const lost: Job[] = [];
    const standingBack: Job[] = [];
    const awaited = new Set<Draft>();
    this.jobs.forEach((job, index) => {
      const drafts = this.draftsOfJob[index] as Draft[];
      const { outcome, standsBack } = leaderOf(drafts[0] as Draft);
      if (outcome === 'drawn' && this.redraw(job, drafts)) return;
      if (outcome === 'swapped' && !standsBack) return;
      if (!drafts.some((draft) => awaited.has(draft)) && this.answerFromRead(job, drafts)) return;
      for (const draft of drafts) awaited.add(draft);
      job.losingSince ??= this.time.now;
      if (!standsBack && !drafts.some(({ guess }) => guess.precedence)) job.losses++;
      (outcome === 'swapped' ? standingBack : lost).push(job);
    });
    return { lost, standingBack };
  }

  /** A command that is sent again is late, and finds its key changed: by its first sending, and perhaps by others since. */
  private mayHaveLanded({ update }: Job, index: number): boolean {
    const drafts = this.draftsOfJob[index] as Draft[];
    return update.mustNotRepeat === true && drafts.every(({ guess, expected }) => guess.text !== expected);
  }

  private decide(job: Job): Draft[] {
    const { update } = job;
    const drafts = update.cells.map((cell) => this.draftOf(cell, update.format));
    const states = drafts.map(({ state }) => state);
    job.result = update.apply(states, this.time.now);

    const leader = leaderOf(drafts[0] as Draft);
    leader.losingSince = earlier(leader.losingSince, job.losingSince);
    leader.losses = Math.max(leader.losses, job.losses);
    const isDraw = update.isDraw?.(job.result) === true;
    // A refusal may stand beside draws, since it is decided again on what the store shows.
    leader.onlyDraws &&= isDraw || update.isPure === true;
    const { drawSize = 0 } = update;
    for (let index = 0; index < drafts.length; index++) {
      const draft = drafts[index] as Draft;
      if (isDraw) draft.drawSize = (draft.drawSize ?? drawSize) === drawSize ? drawSize : 0;
      const before = draft.state;
      const after = states[index];
      if (before && after && !draft.format.draws?.shareLimit(before, after)) leader.onlyDraws = false;
      draft.state = after;
      joinGroup(draft, leader);
    }
    return drafts;
  }

  /** If the store took the job's draw, works out what was left after it, with the draws that the job had not seen. */
  private redraw(job: Job, drafts: Draft[]): boolean {
    const { update, result } = job;
    const first = drafts[0] as Draft;
    if (!update.isDraw?.(result) || first.drawnLeft === 0) return false;
    first.drawnLeft -= update.drawSize ?? 0;
    const states = drafts.map(({ state }) => state);
    job.result = update.redraw?.(states, this.time.now, result);
    drafts.forEach((draft, index) => (draft.state = states[index]));
    return true;
  }

  /** A refusal writes nothing, so the states that the store has just shown are enough to give it. */
  private answerFromRead(job: Job, drafts: Draft[]): boolean {
    if (!job.update.isPure) return false;
    const states = drafts.map(({ state, format }) => this.inThePresent(state, format));
    job.result = job.update.apply(states, this.time.now);
    return drafts.every(({ state }, index) => state === states[index]);
  }

  private draftOf(cell: Cell, format: Format<unknown>): Draft {
    const guess = this.guesses.get(cell, this.time.localNow);
    const known = guess.draftIndex < this.drafts.length ? this.drafts[guess.draftIndex] : undefined;
    if (known?.guess === guess) return known;
    const draft = newDraft(guess, format, this.inThePresent(guess.state, format));
    guess.draftIndex = this.drafts.push(draft) - 1;
    return draft;
  }

  /** After the store's clock has stepped back, a state is moved back with it, as if it had just been written. */
  private inThePresent(state: unknown, format: Format<unknown>): unknown {
    const aheadMs = state === undefined ? 0 : format.changedAt(state) - this.time.now;
    return aheadMs > this.time.latenessMs + ROUNDING_MS ? format.shift(state, -aheadMs) : state;
  }

  private mustStandBack(draft: Draft): boolean {
    const { precedence } = draft.guess;
    if (!precedence) return false;
    const leftMs = precedence.until - this.time.now;
    // None is asked for longer than this, so a later end comes from before the clock stepped back.
    const isLive = leftMs > 0 && leftMs <= 3 * GRACE_MS;
    return isLive && precedence.since < (leaderOf(draft).losingSince ?? Infinity);
  }

  private finish(draft: Draft): void {
    const { state, guess, format } = draft;
    const { group, losingSince, losses, standsBack, onlyDraws } = leaderOf(draft);
    const { now, latenessMs } = this.time;
    draft.group = group;
    if (losingSince !== undefined && (!onlyDraws || losses > LOSSES_TO_FIND_A_LEDGER))
      draft.precedence = formatPrecedence({ since: losingSince, until: now + 2 * latenessMs });
    // Writing is also how a used or lapsed precedence is cleared.
    if (standsBack || (state === guess.state && !guess.precedence)) return;
    draft.next = state === undefined ? '' : format.encode(state);
    draft.expiresAt = state === undefined ? 0 : format.expiresAt(state) + GRACE_MS;

    const step = group === 0 ? (draft.drawSize ?? 0) : 0;
    const draw = guess.isShared && onlyDraws && toDraw(guess, state, draft.next, format, now, step);
    if (!draw) {
      draft.keepsExpiry = draft.expiresAt === guess.expiresAt;
      return;
    }
    ({ next: draft.next, offer: draft.offer, ledger: draft.ledger } = draw);
    // Draws of other processes, which this one has not seen, may be later than `now` by as much as the grace.
    draft.expiresAt = now + draw.lifeMs + 2 * GRACE_MS;
  }

  private learn({ guess, format }: Draft, text: string, clockOffset: number): Reading {
    const { value, precedence } = splitPrecedence(text);
    const reading = read(value, format);
    const { state } = reading;
    guess.text = text;
    guess.state = state;
    guess.ledger = reading.ledger;
    guess.precedence = precedence;
    guess.isShared = true;
    guess.expiresAt = 0;
    // A ledger outlives its state, and the next try must not guess that it is gone.
    const soonest = this.time.localNow + 2 * GRACE_MS;
    guess.goneAt =
      state === undefined ? soonest : Math.max(soonest, format.expiresAt(state) + GRACE_MS - clockOffset);
    return reading;
  }
}
