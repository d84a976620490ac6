import { Lease, type LeaseKeeper } from '../../common/lease-keeper.js';
import { reportUnexpected } from '../../database/chore.js';
import type { SettleResult } from '../../protocol/messages.js';
import type { ClaimOutcome } from '../../queue/outflow/claim.js';
import type { Settlement } from '../../queue/outflow/settle.js';
import type { LeasedMessage } from '../claimer.js';
import type { EndpointConnections } from './endpoint-connections.js';
import type { PostSettler } from './post-settler.js';
import { type PostListener, WebhookPost } from './webhook-post.js';
import type { WebhookTarget } from './webhook-target.js';

export const RELEASE: Settlement = { action: 'release' };
/** A request is cut off when this share of its lease is left, so that it never runs beside the next holder's. */
export const LEASE_MARGIN = 1 / 4;

export class PostLease extends Lease {
  constructor(
    readonly post: WebhookPost,
    receipt: string,
    claim: ClaimOutcome,
  ) {
    super(receipt, claim.askedAt, claim.leaseMs);
  }
}

/** What a delivery needs from its subscription's worker. */
export interface DeliveryHost {
  connections: EndpointConnections;
  leases: LeaseKeeper<PostLease>;
  settler: PostSettler;
  extend(receipts: string[], ms: number): Promise<SettleResult>;
  onBodyDropped(bytes: number, heldMs: number): void;
  onRequestEnded(ms: number): void;
}

/** Posts the messages of one claim side by side. They start together, so they share one timeout. */
export class ClaimDelivery implements PostListener {
  /** Resolves when every request has ended. */
  readonly done: Promise<void>;

  private readonly underWay = new Map<WebhookPost, PostLease>();
  private readonly startedAt = performance.now();
  private timeout: NodeJS.Timeout | undefined;
  private finish = (): void => {};

  constructor(
    private readonly host: DeliveryHost,
    private readonly target: WebhookTarget,
    messages: LeasedMessage[],
    claim: ClaimOutcome,
  ) {
    this.done = new Promise((resolve) => (this.finish = resolve));
    host.settler.started(messages.length);
    for (const message of messages) {
      const headers = target.headersFor(message, claim.now);
      const post = new WebhookPost(host.connections, target, headers, message.body, this);
      this.underWay.set(post, new PostLease(post, message.receipt, claim));
    }
    if (this.startedAt - claim.askedAt <= claim.leaseMs / 2) this.start();
    else void this.confirmLeases(claim.leaseMs).then(() => this.start());
  }

  /** Cuts off the requests under way, and hands their messages back. */
  abandon(): void {
    this.cutOff(RELEASE);
  }

  onBodyDropped(bytes: number): void {
    this.host.onBodyDropped(bytes, performance.now() - this.startedAt);
  }

  onEnd(post: WebhookPost, settlement: Settlement): void {
    const lease = this.underWay.get(post) as PostLease;
    this.underWay.delete(post);
    this.host.leases.drop(lease);
    const tookMs = performance.now() - this.startedAt;
    this.host.onRequestEnded(tookMs);
    this.host.settler.ended(lease, settlement, this.target.url, tookMs);
    if (this.underWay.size > 0) return;
    clearTimeout(this.timeout);
    this.finish();
  }

  private start(): void {
    if (this.underWay.size === 0) return;
    const { timeoutMs } = this.target;
    this.timeout = setTimeout(
      () => this.cutOff({ action: 'fail', reason: `The webhook did not answer within ${timeoutMs} ms` }),
      timeoutMs,
    );
    for (const [post, lease] of this.underWay) {
      this.host.leases.keep(lease);
      post.start();
    }
  }

  private cutOff(settlement: Settlement): void {
    for (const post of this.underWay.keys()) post.cutOff(settlement);
  }

  /** For a claim whose answer was held up: by now another instance may have its messages and their slots. */
  private async confirmLeases(leaseMs: number): Promise<void> {
    const receipts = [...this.underWay.values()].map(({ receipt }) => receipt);
    const result = await this.host.extend(receipts, leaseMs).catch(reportUnexpected);
    const inTime = performance.now() - this.startedAt < leaseMs * (1 - LEASE_MARGIN);
    const lost = new Set(result && inTime ? result.stale : receipts);
    for (const [post, lease] of this.underWay) {
      if (lost.has(lease.receipt)) post.cutOff(RELEASE);
      else lease.endsAt = this.startedAt + leaseMs;
    }
  }
}
