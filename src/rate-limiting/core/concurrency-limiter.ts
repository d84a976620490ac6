import { type Patience, toKey, toPatience, WAIT_OPTIONS, type WaitOptions } from './call-options.js';
import { onlyKnownOptions, wholeNumber } from './option-checks.js';
import { type PlacementOptions, toPlacement } from './placement.js';
import { Semaphore } from './semaphore.js';
import { ComposableStep, type StepOptions } from './step.js';
import { toSpace } from './store.js';

export interface SlotOptions {
  /** The most operations that may run at once. */
  limit: number;
  /** How soon the slot of a process that died returns. A live holder renews it. Default 60,000. */
  leaseMs?: number;
}

export interface ConcurrencyLimiterOptions extends SlotOptions, WaitOptions, PlacementOptions {}

export const SLOT_OPTIONS = ['limit', 'leaseMs'];

export function toSlotPolicy({ limit, leaseMs = 60_000 }: SlotOptions): Required<SlotOptions> {
  return { limit: wholeNumber('limit', limit, 1), leaseMs: wholeNumber('leaseMs', leaseMs, 1, 2 ** 40) };
}

/** Runs no more than `limit` operations at once, over all instances that share the store and the name. */
export class ConcurrencyLimiter extends ComposableStep {
  readonly limit: number;
  readonly leaseMs: number;
  private readonly patience: Patience;
  private readonly semaphore: Semaphore;
  private readonly space: string;

  constructor(options: ConcurrencyLimiterOptions) {
    super();
    onlyKnownOptions(options, [...SLOT_OPTIONS, ...WAIT_OPTIONS, 'store', 'name']);
    ({ limit: this.limit, leaseMs: this.leaseMs } = toSlotPolicy(options));
    this.patience = toPatience(options);
    const { store, name } = toPlacement(options);
    this.semaphore = Semaphore.of(store);
    this.space = toSpace('slots', name);
  }

  get maxWaitMs(): number {
    return this.patience.maxWaitMs;
  }

  protected async run<Result>(operation: () => Result, options: StepOptions): Promise<Awaited<Result>> {
    const { key = '', cost = 1, signal } = options;
    const { space, limit, leaseMs } = this;
    const wanted = { space, key: toKey(key), cost: wholeNumber('cost', cost, 1), limit, leaseMs };
    const release = await this.semaphore.acquire(wanted, this.patience, signal);
    try {
      signal?.throwIfAborted();
      return await operation();
    } finally {
      await release();
    }
  }
}
