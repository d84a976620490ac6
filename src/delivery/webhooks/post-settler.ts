import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Lease } from '../../common/lease-keeper.js';
import { waitAtMost } from '../../common/time-limit.js';
import { WeirException } from '../../common/weir.exception.js';
import { reportUnexpected } from '../../database/chore.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Settlement } from '../../queue/outflow/settle.js';

export const RETRY_MS = 500;
/** An endpoint that answers within this time is about as quick as a commit, so its next answers are worth waiting for. */
const QUICK_MS = 2;

/** Tells the queue how one webhook's requests ended, and tries again while their leases last. */
export class PostSettler {
  private readonly acked: Lease[] = [];
  private readonly calls = new Set<Promise<void>>();
  private underWay = 0;
  private isEndpointQuick = false;
  private isSendingAcks = false;
  private mayRetry = true;
  private onNoneUnderWay = (): void => {};

  constructor(private readonly settle: (receipts: string[], settlement: Settlement) => Promise<unknown>) {}

  started(requests: number): void {
    this.underWay += requests;
  }

  ended(lease: Lease, settlement: Settlement, url: string, tookMs: number): void {
    this.isEndpointQuick = tookMs < QUICK_MS;
    if (--this.underWay === 0) this.onNoneUnderWay();
    if (settlement.action !== 'ack') return this.track(this.send([lease], { ...settlement, url }));
    this.acked.push(lease);
    if (!this.isSendingAcks) this.track(this.sendAcks());
  }

  stopRetrying(): void {
    this.mayRetry = false;
  }

  /** Resolves when every request that has ended is settled, or has lost its lease. */
  async flush(): Promise<void> {
    await Promise.all(this.calls);
  }

  /** Acks that went out as they came would split the slots into halves, and each half would wait for the other's commit. */
  private async sendAcks(): Promise<void> {
    this.isSendingAcks = true;
    do {
      await nextTurn();
      if (this.isEndpointQuick && this.underWay > 0)
        await waitAtMost(QUICK_MS, new Promise<void>((resolve) => (this.onNoneUnderWay = resolve)));
      await this.send(this.acked.splice(0, LIMITS.batchMessages), { action: 'ack' });
    } while (this.acked.length > 0);
    this.isSendingAcks = false;
  }

  private async send(leases: Lease[], settlement: Settlement): Promise<void> {
    const receipts = leases.map(({ receipt }) => receipt);
    for (;;) {
      try {
        await this.settle(receipts, settlement);
        return;
      } catch (error) {
        reportUnexpected(error);
        if (isGone(error) || !this.mayRetry || leases.every(({ endsAt }) => performance.now() > endsAt))
          return;
        await sleep(RETRY_MS);
      }
    }
  }

  private track(call: Promise<void>): void {
    this.calls.add(call);
    void call.then(() => this.calls.delete(call));
  }
}

/** True if the subscription has been deleted. */
export function isGone(error: unknown): boolean {
  return error instanceof WeirException && error.code === 'not_found';
}
