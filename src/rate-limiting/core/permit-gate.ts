import { unspend } from './algorithms.js';
import type { Patience } from './call-options.js';
import { type Charge, neverFits, take, type Verdict } from './charges.js';
import { StoreUnavailableError } from './errors.js';
import { PermitLine } from './permit-line.js';
import { perStore, type Store } from './store.js';
import { usageFormat } from './usage-format.js';
import { lineIn } from './waiting-line.js';

/** Every rate limit on one store passes here, so that limits of one name also share their waiting lines. */
export class PermitGate {
  static readonly of = perStore((store) => new PermitGate(store));

  private readonly lines = new Map<string, PermitLine>();

  private constructor(private readonly store: Store) {}

  isWaitedFor(space: string, key: string): boolean {
    return this.lines.size > 0 && this.lines.has(space + key);
  }

  /** In memory it answers at once, unless the caller has to wait. */
  acquire(charges: readonly Charge[], patience: Patience, signal?: AbortSignal): Verdict | Promise<Verdict> {
    signal?.throwIfAborted();
    const tooCostly = neverFits(charges);
    if (tooCostly) throw tooCostly;

    const verdict = this.decide(charges, patience, signal);
    if (patience.onStoreError === 'throw' || !this.store.shared || !(verdict instanceof Promise))
      return verdict;
    return verdict.catch((error: unknown) => {
      if (error instanceof StoreUnavailableError) return { allowed: true, retryAfterMs: 0, standings: [] };
      throw error;
    });
  }

  /** Gives back the permits of a call that was aborted between their grant and its start. Never rejects. */
  async refund(charges: readonly Charge[], { paidAt }: Verdict, patience: Patience): Promise<void> {
    if (paidAt === undefined) return;
    try {
      await this.store.update({
        format: usageFormat,
        cells: charges,
        timeoutMs: patience.storeTimeoutMs,
        apply: (usages) =>
          charges.forEach(({ cost }, index) => (usages[index] = unspend(usages[index], cost, paidAt))),
      });
      this.lines.get(lineId(charges))?.reconsider();
    } catch {
      // The permits stay spent, which errs on the safe side.
    }
  }

  /** Without a key, for every key. */
  reconsider(space: string, key = ''): void {
    const cell = space + key;
    for (const [id, line] of this.lines) if (id.includes(cell)) line.reconsider();
  }

  private decide(
    charges: readonly Charge[],
    patience: Patience,
    signal?: AbortSignal,
  ): Verdict | Promise<Verdict> {
    // On a shared store a caller who may wait joins the line first, or a later one could pass it during the round trip.
    const joinsFirst = this.store.shared && (patience.maxWaitMs > 0 || signal !== undefined);
    if (!joinsFirst && !(this.lines.size > 0 && this.lines.has(lineId(charges)))) {
      const verdict = this.store.update({
        format: usageFormat,
        cells: charges,
        timeoutMs: patience.storeTimeoutMs,
        apply: (usages, now) => take(usages, charges, now, 0),
      });
      if (verdict instanceof Promise || verdict.retryAfterMs > patience.maxWaitMs || verdict.allowed)
        return verdict;
    }

    let answer: Verdict | undefined;
    const answered = new Promise<Verdict>((resolve, reject) => {
      const line = lineIn(this.lines, lineId(charges), (onEmpty) => new PermitLine(this.store, onEmpty));
      line.join({
        request: charges,
        patience,
        signal,
        reject,
        resolve: (verdict) => resolve((answer = verdict)),
        onUnclaimed: (verdict) => void this.refund(charges, verdict, patience),
      });
    });
    return patience.maxWaitMs === 0 && answer ? answer : answered;
  }
}

function lineId(charges: readonly Charge[]): string {
  const ids = charges.map(({ space, key }) => space + key);
  return ids.length === 1 ? (ids[0] as string) : ids.map((id) => `${id.length}:${id}`).join('');
}
