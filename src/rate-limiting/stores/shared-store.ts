import { Coalescer } from '../../common/coalescer.js';
import type { Clock } from '../core/clock.js';
import { StoreUnavailableError } from '../core/errors.js';
import { MemoryStore, type StoreOptions } from '../core/memory-store.js';
import type { Store, Update } from '../core/store.js';
import { Guesses } from './guesses.js';
import { ReplyWatch, silence } from './reply-watch.js';
import { GRACE_MS, type Job, SwapPlan } from './swap-plan.js';
import type { SwapReply, SwapRequest } from './swap.js';

type Lane = Coalescer<Job, unknown>;

const MOST_KEYS_A_BATCH = 512;
/** Enough to learn a key's state, to ask for precedence if it moves again, and to write. */
const TRIES_A_BATCH = 3;
const LEAST_LATENESS_MS = 50;

/**
 * A store on a server. Updates are decided here, many to a round trip, against guessed states and a guessed
 * time; the server then applies them only where the guesses were right.
 */
export abstract class SharedStore implements Store {
  readonly shared = true;
  readonly clock: Clock;
  private readonly memory: MemoryStore;
  private readonly guesses: Guesses;
  private readonly lanesByTimeout = new Map<number, Lane[]>();
  /** The server's clock less the local one. It is never overestimated, except when a clock jumps. */
  private clockOffset?: number;
  private roundTripMs = 0;
  private failing = false;

  constructor(idPrefix: string, options?: StoreOptions) {
    this.memory = new MemoryStore(options);
    this.guesses = new Guesses(this.memory, idPrefix);
    this.clock = this.memory.clock;
  }

  /** With two, this process decides one batch while the server applies the other, at twice the round trips. */
  protected abstract readonly lanes: number;
  /** True if the connection sends an unanswered command again after a reconnect, as ioredis does. */
  protected abstract readonly resends: boolean;

  protected abstract swap(request: SwapRequest): Promise<SwapReply>;

  update<State, Result>(update: Update<State, Result>): Promise<Result> {
    const job: Job = {
      update,
      submittedAt: this.clock.now(),
      firstSentAt: undefined,
      losingSince: undefined,
      losses: 0,
      result: undefined,
    };
    return this.laneOf(job).submit(job) as Promise<Result>;
  }

  close(): Promise<void> {
    return this.memory.close();
  }

  /** A lane has one batch under way. A key keeps to its lane, and jobs share one only if they share a timeout. */
  private laneOf({ update: { timeoutMs, cells } }: Job): Lane {
    const lanes = this.lanesByTimeout.get(timeoutMs) ?? this.openLanes(timeoutMs);
    const key = cells[0]?.key ?? '';
    return lanes[(key.charCodeAt(key.length - 1) || 0) % lanes.length] as Lane;
  }

  private openLanes(timeoutMs: number): Lane[] {
    const lanes = Array.from({ length: this.lanes }, () => {
      const replies = new ReplyWatch(this.clock, timeoutMs);
      return new Coalescer<Job, unknown>({
        run: (jobs) => this.runBatch(jobs, replies),
        weigh: (job) => job.update.cells.length,
        maxWeight: MOST_KEYS_A_BATCH,
        eager: true,
      });
    });
    this.lanesByTimeout.set(timeoutMs, lanes);
    return lanes;
  }

  private async runBatch(batch: Job[], replies: ReplyWatch): Promise<unknown[]> {
    const { timeoutMs } = replies;
    let sentAt = this.clock.now();
    let jobs: readonly Job[] = this.failing ? failOverdue(batch, sentAt, timeoutMs) : batch;
    let deadline = sentAt + timeoutMs;
    for (const job of jobs) {
      job.firstSentAt ??= sentAt;
      // Time spent queued behind a silent server counts.
      if (this.failing) deadline = Math.min(deadline, job.submittedAt + timeoutMs);
    }

    try {
      for (let tries = 0; tries < TRIES_A_BATCH && jobs.length > 0; tries++) {
        const plan = this.plan(jobs, sentAt);
        const reply = await replies.until(deadline, this.swap(plan.request));
        const repliedAt = this.clock.now();
        this.roundTripMs = repliedAt - sentAt;
        this.failing = false;
        const { lost, standingBack } = plan.conclude(reply, this.learnTime(plan.request, reply, repliedAt));
        if (standingBack.length > 0) this.retryLater(standingBack, timeoutMs);
        jobs = lost;
        sentAt = repliedAt;
        deadline = sentAt + timeoutMs;
      }
      if (jobs.length > 0) this.retryLater(jobs, timeoutMs);
    } catch (error) {
      this.failing = true;
      fail(jobs, error);
    }
    return batch.map((job) => job.result);
  }

  private plan(jobs: readonly Job[], localNow: number): SwapPlan {
    // Before the first reply this is no time at all, and the request serves only to read.
    const now = this.clockOffset === undefined ? 0 : localNow + this.clockOffset;
    const latenessMs = Math.min(GRACE_MS, LEAST_LATENESS_MS + 2 * this.roundTripMs);
    return new SwapPlan(jobs, this.guesses, { now, localNow, latenessMs, resends: this.resends });
  }

  /** Returns the new `clockOffset`. */
  private learnTime({ notBefore }: SwapRequest, reply: SwapReply, repliedAt: number): number {
    const offset = reply.now - repliedAt;
    const wasAhead = reply.now < notBefore;
    return (this.clockOffset = wasAhead ? offset : Math.max(offset, this.clockOffset ?? offset));
  }

  private retryLater(jobs: readonly Job[], timeoutMs: number): void {
    const now = this.clock.now();
    const paused = new Promise<void>((resolve) =>
      this.clock.setTimer(resolve, 1 + Math.round(Math.random())),
    );
    for (const job of jobs) {
      job.result =
        now - (job.firstSentAt ?? now) < timeoutMs
          ? paused.then(() => this.laneOf(job).submit(job))
          : new StoreUnavailableError(`no write got through in ${timeoutMs} ms`);
    }
  }
}

/** Jobs with little time left fail now, and not in a round trip each. Returns the others. */
function failOverdue(batch: Job[], now: number, timeoutMs: number): Job[] {
  const jobs = batch.filter((job) => job.submittedAt + timeoutMs / 2 > now);
  if (jobs.length < batch.length) fail(batch, silence(timeoutMs));
  return jobs;
}

function fail(jobs: readonly Job[], cause: unknown): void {
  const error = new StoreUnavailableError(cause);
  for (const job of jobs) job.result = error;
}
