import type { Patience } from './call-options.js';
import { ConcurrencyLimitExceededError, NeverFitsError, StoreUnavailableError } from './errors.js';
import { SlotLine, type SlotRequest, uniqueId } from './slot-line.js';
import { type Entry, liveSlots, slotsFormat, unlessEmpty, without } from './slots.js';
import { perStore, type Store } from './store.js';
import { lineIn } from './waiting-line.js';

/** Never rejects: a slot that could not be handed back returns when its lease ends. */
export type Release = () => Promise<void>;

const RELEASE_RETRY_MS = 1000;

/** Every concurrency limit on one store passes here, so that a release wakes this process's waiters at once. */
export class Semaphore {
  static readonly of = perStore((store) => new Semaphore(store));

  private readonly lines = new Map<string, SlotLine>();

  private constructor(private readonly store: Store) {}

  async acquire(wanted: Omit<SlotRequest, 'id'>, patience: Patience, signal?: AbortSignal): Promise<Release> {
    signal?.throwIfAborted();
    if (wanted.cost > wanted.limit) throw new NeverFitsError(wanted.cost, wanted.limit);
    const request = {
      ...wanted,
      id: uniqueId(),
      // In memory a holder cannot die and leave the store behind, so its lease never ends.
      leaseMs: this.store.shared ? wanted.leaseMs : Infinity,
    };
    try {
      const entered = await new Promise<boolean>((resolve, reject) => {
        const onUnclaimed = (holds: boolean) => holds && void this.release(request, patience);
        this.line(request).join({ request, patience, signal, resolve, reject, onUnclaimed });
      });
      if (!entered) throw new ConcurrencyLimitExceededError(request.limit);
    } catch (error) {
      if (!(error instanceof StoreUnavailableError)) throw error;
      // The write may have landed although its answer did not.
      this.write(request, patience, () => false).catch(() => undefined);
      if (patience.onStoreError === 'allow') return () => Promise.resolve();
      throw error;
    }
    return this.hold(request, patience);
  }

  private hold(request: SlotRequest, patience: Patience): Release {
    let held = true;
    let cancelRenewal: (() => void) | undefined;
    const renewLater = () => {
      const renew = () => {
        renewLater();
        // A failure is not final: two more renewals come before the lease ends.
        this.write(request, patience, () => held).catch(() => undefined);
      };
      cancelRenewal = this.store.clock.setTimer(renew, Math.ceil(request.leaseMs / 3), { background: true });
    };
    if (this.store.shared) renewLater();
    return () => {
      held = false;
      cancelRenewal?.();
      return this.release(request, patience);
    };
  }

  private async release(request: SlotRequest, patience: Patience, leftMs = request.leaseMs): Promise<void> {
    try {
      const written = this.write(request, patience, () => false);
      // Not after the write: the store keeps the order, and so hands the slot on in the same round trip.
      this.lines.get(request.space + request.key)?.wake();
      await written;
    } catch {
      if (leftMs <= RELEASE_RETRY_MS) return;
      const retry = () => void this.release(request, patience, leftMs - RELEASE_RETRY_MS);
      this.store.clock.setTimer(retry, RELEASE_RETRY_MS, { background: true });
    }
  }

  /** A holder whose lease lapsed is counted again, even above the limit, since it is in fact still running. */
  private async write(request: SlotRequest, patience: Patience, isHeld: () => boolean): Promise<void> {
    await this.store.update({
      format: slotsFormat,
      cells: [request],
      timeoutMs: patience.storeTimeoutMs,
      apply(states, now) {
        const { holders, tickets } = liveSlots(states[0], now);
        const own: Entry[] = isHeld() ? [[request.id, request.cost, now + request.leaseMs]] : [];
        states[0] = unlessEmpty({ holders: [...without(holders, request.id), ...own], tickets });
      },
    });
  }

  private line({ space, key }: SlotRequest): SlotLine {
    return lineIn(this.lines, space + key, (onEmpty) => new SlotLine(this.store, onEmpty));
  }
}
