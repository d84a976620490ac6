import { setTimeout as sleep } from 'node:timers/promises';
import type { BusEvents } from '../../common/bus-events.js';
import { LeaseKeeper } from '../../common/lease-keeper.js';
import { reportUnexpected } from '../../database/chore.js';
import { LIMITS } from '../../protocol/limits.js';
import type { SubscriptionRef } from '../../protocol/settings.js';
import type { ClaimOutcome } from '../../queue/outflow/claim.js';
import type { StoredWebhook } from '../../subscriptions/stored-webhook.js';
import type { LeasedMessage } from '../claimer.js';
import type { Pulled } from '../waiting-pulls.js';
import type { PullRouter } from '../pull-router.js';
import type { Settler } from '../settler.js';
import { ClaimDelivery, type DeliveryHost, LEASE_MARGIN, type PostLease, RELEASE } from './claim-delivery.js';
import type { EndpointConnections } from './endpoint-connections.js';
import { isGone, PostSettler, RETRY_MS } from './post-settler.js';
import { MemoryAccount, type WebhookMemory } from './webhook-memory.js';
import { WebhookTarget } from './webhook-target.js';

/** A waiting pull reserves no memory, so it asks for little: one publish may wake thousands of them together. */
const CLAIM_BYTES = LIMITS.messageBytes;
const RENEWAL_TIMEOUT_MS = 10_000;

export interface WebhookParts {
  pulls: PullRouter;
  settler: Settler;
  connections: EndpointConnections;
  memory: WebhookMemory;
  events: BusEvents;
}

/** Delivers one subscription's messages. It asks for all that it has memory for; the claim applies the limits. */
export class WebhookWorker {
  /** Resolves when the webhook is gone or the worker is stopped, and every request has been settled. */
  readonly done: Promise<void>;

  private readonly stopping = new AbortController();
  private readonly deliveries = new Set<ClaimDelivery>();
  private readonly account = new MemoryAccount();
  private readonly host: DeliveryHost;
  private target: WebhookTarget | undefined;
  /** The size of the latest message, as a guess at the next one's. */
  private expectedBytes = 0;

  constructor(
    readonly ref: SubscriptionRef,
    private readonly parts: WebhookParts,
  ) {
    const { connections, settler, memory, events } = parts;
    const extend: DeliveryHost['extend'] = (receipts, ms) =>
      settler.settle(ref, receipts, { action: 'extend', ms });
    this.host = {
      connections,
      leases: new LeaseKeeper<PostLease>({
        extend: (receipts, ms) =>
          extend(receipts, ms).catch((error: unknown) => {
            reportUnexpected(error);
            return isGone(error) ? { stale: receipts } : { stale: [], retry: receipts };
          }),
        onLost: ({ post }) => post.cutOff(RELEASE),
        // `extend` has reported its own failure, and the database logs an outage.
        onError: () => {},
        maxReceipts: LIMITS.batchMessages,
        callTimeoutMs: RENEWAL_TIMEOUT_MS,
        margin: LEASE_MARGIN,
      }),
      settler: new PostSettler((receipts, settlement) => settler.settle(ref, receipts, settlement)),
      extend,
      onBodyDropped: (bytes, heldMs) => memory.giveBack(this.account, bytes, heldMs),
      onRequestEnded: (ms) => events.emit('webhookEnded', ms),
    };
    this.done = this.run();
  }

  get isStopping(): boolean {
    return this.stopping.signal.aborted;
  }

  stop(): void {
    this.stopping.abort();
    this.parts.memory.stopWaiting(this.account);
  }

  /** Cuts off the requests under way, and hands their messages back. */
  abandon(): void {
    this.host.settler.stopRetrying();
    for (const delivery of this.deliveries) delivery.abandon();
  }

  private async run(): Promise<void> {
    while (!this.isStopping) {
      try {
        await this.deliverNext();
      } catch (error) {
        if (isGone(error)) break;
        reportUnexpected(error);
        await sleep(RETRY_MS);
      }
    }
    this.stop();
    await Promise.all([...this.deliveries].map(({ done }) => done));
    await this.host.settler.flush();
  }

  private async deliverNext(): Promise<unknown> {
    const { memory } = this.parts;
    const room = memory.roomFor(this.account);
    if (this.expectedBytes <= room) {
      const { messages, outcome } = await this.pull(Math.min(room, CLAIM_BYTES), Infinity);
      return outcome?.webhook ? this.deliver(messages, outcome, outcome.webhook) : this.stop();
    }

    // Memory is short. The worker reserves some before it claims, and does not wait for messages while it holds that.
    const reserved = this.expectedBytes;
    if (!(await memory.take(this.account, reserved))) return;
    this.expectedBytes = 0;
    const { messages, outcome } = await this.pull(reserved, 0).finally(() =>
      memory.giveBack(this.account, reserved),
    );
    if (outcome?.webhook) return this.deliver(messages, outcome, outcome.webhook);
  }

  private pull(bytes: number, waitMs: number): Promise<Pulled> {
    const pull = {
      max: LIMITS.batchMessages,
      maxBytes: Math.max(1, bytes),
      waitMs,
      leaseMs: undefined,
      forWebhook: true,
      signal: this.stopping.signal,
    };
    return this.parts.pulls.pull(this.ref, pull);
  }

  /** Messages that there is no memory for are handed back, and spend no attempt. */
  private deliver(
    messages: LeasedMessage[],
    claim: ClaimOutcome,
    webhook: StoredWebhook,
  ): Promise<unknown> | undefined {
    const firstLeftOut = messages.findIndex(({ body }) => {
      this.expectedBytes = body.length;
      return !this.parts.memory.tryTake(this.account, body.length);
    });
    const leftOut = firstLeftOut === -1 ? [] : messages.splice(firstLeftOut).map(({ receipt }) => receipt);
    if (messages.length > 0) {
      if (!this.target?.isFor(webhook)) this.target = new WebhookTarget(webhook, this.ref.messageType);
      const delivery = new ClaimDelivery(this.host, this.target, messages, claim);
      this.deliveries.add(delivery);
      void delivery.done.then(() => this.deliveries.delete(delivery));
    }
    return leftOut.length > 0 ? this.parts.settler.settle(this.ref, leftOut, RELEASE) : undefined;
  }
}
