export interface CoalescerOptions<Job, Result> {
  /** Answers each job, in order. An `Error` in a job's place fails that job alone; a throw fails them all. */
  run(jobs: Job[]): Promise<(Result | Error)[]>;
  /** A batch stops growing before it passes `maxWeight`, but always takes one job. Default: 1 a job. */
  weigh?(job: Job): number;
  maxWeight?: number;
  /** True to start a batch of this many jobs without waiting for others that have already arrived. */
  isEnough?(jobs: number, first: Job): boolean;
  /** Batches under way at once. With the default, 1, jobs run in the order given. */
  concurrency?: number;
  /** A job that no batch has taken after `ms` fails with `error()`, so that a backlog is refused and not served late. */
  patience?: { ms: number; error(): Error };
  /** While jobs come one at a time, start each without waiting a turn of the event loop for company. */
  eager?: boolean;
  onIdle?(): void;
}

interface Pending<Job, Result> {
  job: Job;
  since: number;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

const RESOLVED = Promise.resolve();

/** As `queueMicrotask`, without the async resource that Node makes for each call of that. */
function inMicrotask(callback: () => void): void {
  void RESOLVED.then(callback);
}

/** Jobs that arrive while a batch is under way go out together in the next one. There is no timer. */
export class Coalescer<Job, Result> {
  private readonly pending: Pending<Job, Result>[] = [];
  private running = 0;
  private scheduled = false;
  private lastBatchSize = 0;

  constructor(private readonly options: CoalescerOptions<Job, Result>) {}

  submit(job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      const since = this.options.patience ? performance.now() : 0;
      if (this.running > 0) this.failOverdue(since);
      this.pending.push({ job, since, resolve, reject });
      this.schedule();
    });
  }

  private get mayStart(): boolean {
    return this.pending.length > 0 && this.running < (this.options.concurrency ?? 1);
  }

  private schedule(): void {
    while (
      this.mayStart &&
      this.options.isEnough?.(this.pending.length, (this.pending[0] as Pending<Job, Result>).job)
    ) {
      void this.runBatch(this.takeBatch());
    }
    if (this.scheduled || !this.mayStart) return;
    this.scheduled = true;
    // One turn of the event loop lets every request that has already been read join the batch.
    const defer = this.options.eager && this.lastBatchSize === 1 ? inMicrotask : setImmediate;
    defer(() => {
      this.scheduled = false;
      if (this.mayStart) void this.runBatch(this.takeBatch());
      this.schedule();
    });
  }

  private failOverdue(now: number): void {
    const { patience } = this.options;
    if (!patience || now - (this.pending[0]?.since ?? now) <= patience.ms) return;
    const firstInTime = this.pending.findIndex(({ since }) => now - since <= patience.ms);
    const error = patience.error();
    for (const late of this.pending.splice(0, firstInTime === -1 ? Infinity : firstInTime))
      late.reject(error);
  }

  private takeBatch(): Pending<Job, Result>[] {
    const { maxWeight = Infinity } = this.options;
    let weight = 0;
    const firstLeftOut = this.pending.findIndex(({ job }, index) => {
      weight += this.options.weigh?.(job) ?? 1;
      return index > 0 && weight > maxWeight;
    });
    return this.pending.splice(0, firstLeftOut === -1 ? Infinity : firstLeftOut);
  }

  private async runBatch(batch: Pending<Job, Result>[]): Promise<void> {
    this.running++;
    let answer: (pending: Pending<Job, Result>, index: number) => void;
    this.lastBatchSize = batch.length;
    try {
      const results = await this.options.run(batch.map(({ job }) => job));
      answer = (pending, index) => {
        const result = results[index] as Result | Error;
        if (result instanceof Error) pending.reject(result);
        else pending.resolve(result);
      };
    } catch (error) {
      answer = (pending) => pending.reject(error);
    }
    this.running--;
    if (this.options.patience) this.failOverdue(performance.now());
    if (this.pending.length === 0 && this.running === 0) this.options.onIdle?.();
    this.schedule();
    // A batch that has just started needs a tick to reach its socket. The server then works while these callers do.
    if (this.running > 0) process.nextTick(() => batch.forEach(answer));
    else batch.forEach(answer);
  }
}

/** One `Coalescer` for each key that has work, so that a slow key delays no other and an idle one costs nothing. */
export class KeyedCoalescer<Job, Result> {
  private readonly coalescers = new Map<string, Coalescer<Job, Result>>();

  constructor(private readonly options: Omit<CoalescerOptions<Job, Result>, 'onIdle'>) {}

  submit(key: string, job: Job): Promise<Result> {
    let coalescer = this.coalescers.get(key);
    if (!coalescer) {
      coalescer = new Coalescer({ ...this.options, onIdle: () => this.coalescers.delete(key) });
      this.coalescers.set(key, coalescer);
    }
    return coalescer.submit(job);
  }
}
