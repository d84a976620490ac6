import { Injectable } from '@nestjs/common';
import { KeyedCoalescer } from '../common/coalescer.js';
import { WakeUps } from '../database/wake-ups.js';
import { LIMITS } from '../protocol/limits.js';
import type { SettleResult } from '../protocol/messages.js';
import type { SubscriptionRef } from '../protocol/settings.js';
import { pathOf } from '../subscriptions/subscription-ref.js';
import { Exchanges } from './exchanges.js';
import { checkReceipts, type Receipt } from './receipt.js';
import { waitsForSlots } from '../queue/outflow/claim.js';
import { fromMultirange, toMultirange } from '../queue/outflow/multirange.js';
import type { SettleOrder, Settlement } from '../queue/outflow/settle.js';

const RECEIPTS_AT_ONCE = 4000;

interface SettleRequest {
  ref: SubscriptionRef;
  receipts: Receipt[];
  settlement: Settlement;
}

/** The receipts of one lease that have one settlement, from however many requests. */
interface LeaseOrder {
  lease: number;
  settlement: Settlement;
  positions: number[];
  held?: Set<number>;
}

/** Ends or extends leases. A subscription's requests that arrive together share a commit. */
@Injectable()
export class Settler {
  private readonly bySubscription = new KeyedCoalescer<SettleRequest, SettleResult>({
    run: (requests) => this.write(requests),
    weigh: ({ receipts }) => receipts.length,
    maxWeight: RECEIPTS_AT_ONCE,
  });

  constructor(
    private readonly exchanges: Exchanges,
    private readonly wakeUps: WakeUps,
  ) {}

  settle(ref: SubscriptionRef, receipts: unknown, settlement: Settlement): Promise<SettleResult> {
    const storable =
      'reason' in settlement ? { ...settlement, reason: storableReason(settlement.reason) } : settlement;
    return this.bySubscription.submit(pathOf(ref), {
      ref,
      receipts: checkReceipts(receipts),
      settlement: storable,
    });
  }

  private async write(requests: SettleRequest[]): Promise<SettleResult[]> {
    const { ref } = requests[0] as SettleRequest;
    const byKey = new Map<string, LeaseOrder>();
    const ordersOfReceipts = requests.map((request) => addToOrders(byKey, request));

    const sent = [...byKey.values()];
    const orders = sent.map(({ lease, settlement, positions }): SettleOrder => ({
      ...settlement,
      lease,
      positions: toMultirange(positions),
    }));
    const messages = requests.reduce((sum, { receipts }) => sum + receipts.length, 0);
    const { settled, claimed } = await this.exchanges.settle(ref, orders, messages);
    // The claim that came along has usually taken all that the acks freed.
    const isUsedUp =
      claimed &&
      (waitsForSlots(claimed) || (!claimed.backlog && claimed.taken > 0)) &&
      orders.every(({ action }) => action === 'ack');
    if (settled.wake && !isUsedUp) this.wakeUps.send(pathOf(ref));
    // Nearly always every receipt held, and with one request none was settled twice.
    if (requests.length === 1 && orders.every(({ positions }, index) => positions === settled.held[index]))
      return [{ settled: messages, stale: [] }];
    sent.forEach((order, index) => (order.held = fromMultirange(settled.held[index] as string)));

    return requests.map(({ receipts, settlement }, index) => {
      const stale = receipts.filter(({ position }, at) => {
        const held = ordersOfReceipts[index]?.[at]?.held;
        // Of two requests that end the same lease, only the first did.
        return !(settlement.action === 'extend' ? held?.has(position) : held?.delete(position));
      });
      return { settled: receipts.length - stale.length, stale: stale.map(({ text }) => text) };
    });
  }
}

function addToOrders(byKey: Map<string, LeaseOrder>, { receipts, settlement }: SettleRequest): LeaseOrder[] {
  const settlementKey = JSON.stringify(settlement);
  let order: LeaseOrder | undefined;
  return receipts.map(({ lease, position }) => {
    if (order?.lease !== lease) {
      const key = `${lease}${settlementKey}`;
      order = byKey.get(key) ?? { lease, settlement, positions: [] };
      byKey.set(key, order);
    }
    order.positions.push(position);
    return order;
  });
}

/** PostgreSQL's text has no room for NUL or half a surrogate pair, and a reason is never worth failing over. */
function storableReason(reason: string): string {
  return reason.slice(0, LIMITS.reasonLength).toWellFormed().replaceAll('\0', '\uFFFD');
}
