import type { LoopSettings } from './settings.js';

/** What "soon" means in "receive no more than can start soon". */
export const SOON_MS = 100;

/**
 * How many messages to hold. Each one finished soon after its receipt makes room for one more, and each late one
 * for one fewer, so a consumer holds what it gets through in `SOON_MS`, or just enough to fill its slots.
 */
export class ReceiveWindow {
  /** Messages to hold beyond the slots. */
  private ahead = 0;
  private readonly maxAhead: number;
  /** Messages to bring to the limits at a time. */
  private atLimits: number;
  private readonly maxAtLimits: number;

  constructor(private readonly settings: LoopSettings) {
    const { source, limits, concurrency } = settings;
    // Two batches: one being handled while the next arrives.
    this.maxAhead = Math.floor(
      Math.min(2 * source.traits.maxReceive, (limits?.ratePerMs ?? Infinity) * SOON_MS),
    );
    this.maxAtLimits =
      limits && limits.capacity < Infinity ? Math.min(limits.capacity, concurrency) : Infinity;
    this.atLimits = this.maxAtLimits;
  }

  /** `inHand` counts the messages that have a slot or wait for one; `unstarted`, those of them not yet running. */
  room(inHand: number, unstarted: number): number {
    // While one message waits for the limits, another could not start any sooner.
    const pastLimits = unstarted > 0 && this.atLimits < Infinity ? -unstarted : this.atLimits;
    return this.ahead + Math.min(this.settings.concurrency - inHand, pastLimits);
  }

  /** The smallest receive that is worth a call while there is other work to do. */
  get worthwhile(): number {
    const { maxReceive, billedPerCall } = this.settings.source.traits;
    return Math.min(maxReceive, Math.ceil(this.room(0, 0) / (billedPerCall ? 1 : 2)));
  }

  /** A receive that was not full shows that there is no backlog, or that the messages are large. */
  receivedShort(count: number): void {
    this.ahead = Math.min(this.ahead, 2 * count);
  }

  passedLimits(waitedMs: number): void {
    const next = waitedMs < SOON_MS ? this.atLimits + 1 : Math.ceil(this.atLimits / 2);
    this.atLimits = Math.min(next, this.maxAtLimits);
  }

  finished(heldMs: number): void {
    this.ahead = heldMs < SOON_MS ? Math.min(this.ahead + 1, this.maxAhead) : Math.max(this.ahead - 1, 0);
  }

  close(): void {
    this.ahead = 0;
  }
}
