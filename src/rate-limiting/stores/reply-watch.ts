import type { Clock } from '../core/clock.js';

export function silence(timeoutMs: number): Error {
  return new Error(`no answer within ${timeoutMs} ms`);
}

/** Awaits one reply after another. One timer serves them all, since a timer for each would slow a lone caller. */
export class ReplyWatch {
  private deadline = 0;
  /** Does nothing once the latest reply has come. */
  private giveUp?: (error: Error) => void;
  private checkAt = Infinity;
  private cancelCheck?: () => void;

  constructor(
    private readonly clock: Clock,
    readonly timeoutMs: number,
  ) {}

  /** Settles as `reply` does, or rejects at `deadline`. */
  until<Reply>(deadline: number, reply: Promise<Reply>): Promise<Reply> {
    this.deadline = deadline;
    if (deadline < this.checkAt) this.checkAtDeadline();
    return new Promise((resolve, reject) => {
      this.giveUp = reject;
      reply.then(resolve, reject);
    });
  }

  private checkAtDeadline(): void {
    this.cancelCheck?.();
    this.checkAt = this.deadline;
    const delayMs = this.deadline - this.clock.now();
    this.cancelCheck = this.clock.setTimer(() => this.check(), delayMs, { background: true });
  }

  private check(): void {
    if (this.deadline > this.checkAt) return this.checkAtDeadline();
    this.checkAt = Infinity;
    const { giveUp } = this;
    // After a stall of this process the reply may be there unread; one more turn of the event loop reads it.
    setImmediate(() => giveUp?.(silence(this.timeoutMs)));
  }
}
