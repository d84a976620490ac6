import type { Patience } from './call-options.js';
import {
  afterFailure,
  afterRefund,
  canPay,
  type Charge,
  grant,
  neverFits,
  refuse,
  type Ruling,
  type Usages,
  waitsMs,
} from './charges.js';
import { StoreUnavailableError } from './errors.js';
import { PermitLine } from './permit-line.js';
import { perStore, type Store, type Update } from './store.js';
import type { Usage } from './usage.js';
import { usageFormat } from './usage-format.js';
import { lineIn } from './waiting-line.js';

/** Takes a call's permits or refuses it. Its result is undefined if they are not there and the call may wait for them. */
class PermitUpdate implements Update<Usage, Ruling | undefined> {
  readonly format = usageFormat;
  readonly isPure = true;
  readonly timeoutMs: number;
  readonly drawSize: number | undefined;

  constructor(
    readonly cells: readonly Charge[],
    private readonly patience: Patience,
  ) {
    this.timeoutMs = patience.storeTimeoutMs;
    this.drawSize = cells.length === 1 ? cells[0]?.cost : undefined;
  }

  apply(usages: Usages, now: number): Ruling | undefined {
    if (canPay(usages, this.cells, now, 0)) return this.redraw(usages, now);
    const waits = waitsMs(usages, this.cells, now);
    return Math.max(...waits) > this.patience.maxWaitMs ? refuse(usages, this.cells, now, waits) : undefined;
  }

  isDraw(ruling: Ruling | undefined): boolean {
    return ruling?.allowed === true;
  }

  redraw(usages: Usages, now: number): Ruling {
    return grant(usages, this.cells, now, 0);
  }
}

/** Every rate limit on one store passes here, so that limits of one name also share their waiting lines. */
export class PermitGate {
  static readonly of = perStore((store) => new PermitGate(store));

  private readonly lines = new Map<string, PermitLine>();
  /** Each key's own line, and those of the stacks that it is in. */
  private readonly linesByCell = new Map<string, Set<PermitLine>>();

  private constructor(private readonly store: Store) {}

  isWaitedFor(space: string, key: string): boolean {
    return this.lines.size > 0 && this.lines.has(space + key);
  }

  /** In memory it answers at once, unless the caller has to wait. */
  acquire(charges: readonly Charge[], patience: Patience, signal?: AbortSignal): Ruling | Promise<Ruling> {
    signal?.throwIfAborted();
    const tooCostly = neverFits(charges);
    if (tooCostly) throw tooCostly;

    const ruling = this.decide(charges, patience, signal);
    if (patience.onStoreError === 'throw' || !this.store.shared || !(ruling instanceof Promise))
      return ruling;
    return ruling.catch((error: unknown) => {
      if (error instanceof StoreUnavailableError) return { allowed: true, retryAfterMs: 0, standings: [] };
      throw error;
    });
  }

  /** Gives back the permits of a charge. Never rejects. */
  async refund(charge: Charge, paidAt: number, patience: Patience): Promise<void> {
    await this.amend(charge, patience, (usage) => afterRefund(usage, charge, paidAt));
    this.reconsider(charge.space, charge.key);
  }

  /** Notes that the call which paid a charge has failed. Never rejects. */
  recordFailure(charge: Charge, paidAt: number, patience: Patience): Promise<void> {
    return this.amend(charge, patience, (usage, now) => afterFailure(usage, charge, paidAt, now));
  }

  /** Tells the waiters of a key that its usage has changed. */
  reconsider(space: string, key: string): void {
    this.linesByCell.get(space + key)?.forEach((line) => line.reconsider());
  }

  /** Tells the waiters of every key of a limit that its policy has changed. */
  reconsiderAll(space: string): void {
    for (const [cell, lines] of this.linesByCell)
      if (cell.startsWith(space)) lines.forEach((line) => line.reconsider());
  }

  private async amend(
    charge: Charge,
    patience: Patience,
    change: (usage: Usage, now: number) => Usage,
  ): Promise<void> {
    try {
      await this.store.update({
        format: usageFormat,
        cells: [charge],
        timeoutMs: patience.storeTimeoutMs,
        mustNotRepeat: true,
        apply: (usages, now) => (usages[0] &&= change(usages[0], now)),
      });
    } catch {
      // The permits stay spent, so the limit still holds.
    }
  }

  private decide(
    charges: readonly Charge[],
    patience: Patience,
    signal?: AbortSignal,
  ): Ruling | Promise<Ruling> {
    // On a shared store a caller who may wait joins the line first, or a later one could pass it during the round trip.
    const joinsFirst = this.store.shared && (patience.maxWaitMs > 0 || signal !== undefined);
    if (!joinsFirst && !(this.lines.size > 0 && this.lines.has(lineId(charges)))) {
      const ruling = this.store.update(new PermitUpdate(charges, patience));
      // A call that reaches a shared store here may not wait, so its promise always holds a ruling.
      if (ruling) return ruling as Ruling | Promise<Ruling>;
    }
    return this.joinLine(charges, patience, signal);
  }

  private joinLine(
    charges: readonly Charge[],
    patience: Patience,
    signal?: AbortSignal,
  ): Ruling | Promise<Ruling> {
    let answer: Ruling | undefined;
    const answered = new Promise<Ruling>((resolve, reject) => {
      const line = lineIn(this.lines, lineId(charges), (onEmpty) => this.openLine(charges, onEmpty));
      line.join({
        request: charges,
        patience,
        signal,
        reject,
        resolve: (ruling) => resolve((answer = ruling)),
        onAbandoned: ({ standings }) =>
          charges.forEach((charge, index) => {
            const paidAt = standings[index]?.paidAt;
            if (paidAt !== undefined) void this.refund(charge, paidAt, patience);
          }),
      });
    });
    return patience.maxWaitMs === 0 && answer ? answer : answered;
  }

  private openLine(charges: readonly Charge[], onEmpty: () => void): PermitLine {
    const { linesByCell } = this;
    const cells = charges.map(({ space, key }) => space + key);
    const line = new PermitLine(this.store, () => {
      onEmpty();
      for (const cell of cells) {
        const lines = linesByCell.get(cell);
        if (lines?.delete(line) && lines.size === 0) linesByCell.delete(cell);
      }
    });
    for (const cell of cells)
      linesByCell.set(cell, (linesByCell.get(cell) ?? new Set<PermitLine>()).add(line));
    return line;
  }
}

function lineId(charges: readonly Charge[]): string {
  const ids = charges.map(({ space, key }) => space + key);
  return ids.length === 1 ? (ids[0] as string) : ids.map((id) => `${id.length}:${id}`).join('');
}
