import { ReceivedMessage } from '../received-message.js';
import type { SourceMessage } from '../source.js';

/** A third, so that a renewal that hangs or fails leaves time for another. */
export const RENEW_AFTER = 1 / 3;

/** A message from its receipt until its outcome is known. Times are those of `performance.now()`. */
export class HeldMessage {
  readonly message: ReceivedMessage;
  /** `limited`: it has one of this instance's slots, and waits for the method's limits. */
  state: 'queued' | 'limited' | 'running' | 'concluded' = 'queued';
  hasSlot = false;
  startedAt = 0;
  expiresAt = 0;
  renewAt = 0;
  /** The renewal under way. It never rejects. */
  renewal: Promise<void> | undefined = undefined;
  controller: AbortController | undefined = undefined;
  releaseLimits: (() => Promise<void>) | undefined = undefined;

  constructor(
    message: SourceMessage,
    readonly receivedAt: number,
    readonly leaseMs: number,
  ) {
    this.message = new ReceivedMessage(message);
    this.leased(receivedAt, leaseMs);
  }

  /** Made on first use: it costs more than all the rest of a message's handling. */
  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  leased(at: number, forMs: number): void {
    this.expiresAt = at + forMs;
    this.renewAt = at + forMs * RENEW_AFTER;
  }
}
