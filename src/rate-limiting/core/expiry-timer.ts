import type { Clock } from './clock.js';

/** One background timer that runs a clean-up when something is due to expire, and not otherwise. */
export class ExpiryTimer {
  private dueAt = Infinity;
  private cancel?: () => void;
  private running?: Promise<void>;

  /** `removeExpired` returns how soon it is needed again, or `Infinity`. */
  constructor(
    private readonly clock: Clock,
    /** How long `expect` puts a clean-up off, at the least. */
    public leastPauseMs: number,
    private readonly removeExpired: () => number | Promise<number>,
  ) {}

  /** Something expires in `delayMs`. */
  expect(delayMs: number, now: number): void {
    this.schedule(now + Math.max(delayMs, this.leastPauseMs), now);
  }

  async stop(): Promise<void> {
    await this.running;
    this.cancel?.();
    this.dueAt = Infinity;
  }

  private schedule(dueAt: number, now: number): void {
    if (dueAt >= this.dueAt) return;
    this.cancel?.();
    this.dueAt = dueAt;
    this.cancel = this.clock.setTimer(() => this.run(), dueAt - now, { background: true });
  }

  private run(): void {
    this.dueAt = Infinity;
    if (this.running) return this.expect(0, this.clock.now());
    const again = (delayMs: number) => {
      this.running = undefined;
      const now = this.clock.now();
      this.schedule(now + delayMs, now);
    };
    const next = this.removeExpired();
    if (typeof next === 'number') again(next);
    else this.running = next.then(again);
  }
}
