import type { ReceivedMessage } from '../received-message.js';
import type { MessageSource } from '../source.js';

export type Stage = 'receive' | 'limit' | 'handle' | 'renew' | 'settle';

/** Never throws. */
export type Report = (error: unknown, stage: Stage, message?: ReceivedMessage) => void;

/** What a method's `@ConcurrencyLimit()` and `@RateLimit()` come to. */
export interface ConsumerLimits {
  /** Most messages that can start at one moment. Infinite if each key has its own limit. */
  capacity: number;
  /** Most messages that can start in a millisecond, in the long run. */
  ratePerMs: number;
  /** Waits for the limits, for as long as it takes. Resolves to what gives their slots back, which never rejects. */
  admit(message: ReceivedMessage, signal: AbortSignal): Promise<(() => Promise<void>) | undefined>;
}

export interface LoopSettings {
  source: MessageSource;
  handler: (message: ReceivedMessage, signal?: AbortSignal) => unknown;
  /** False if the handler is known to have no parameter for it. */
  wantsSignal: boolean;
  limits?: ConsumerLimits;
  concurrency: number;
  timeoutMs: number;
  shutdownTimeoutMs: number;
  /** For one call to the source, on top of a receive's wait. */
  sourceTimeoutMs: number;
  report: Report;
}
