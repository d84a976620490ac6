import { badOption, oneOf, wholeNumber } from './option-checks.js';

export interface WaitOptions {
  /** The most a call may wait in all; may be `Infinity`. Default 0: refuse at once. */
  maxWaitMs?: number;
  /** The most calls that may wait for one key in this process. Default 10,000. */
  maxWaiters?: number;
  /** What a call does when the store fails or is silent. Default `'throw'`: `StoreUnavailableError`. */
  onStoreError?: 'throw' | 'allow';
  /** Default 1,000. */
  storeTimeoutMs?: number;
}

export type Patience = Readonly<Required<WaitOptions>>;

export function toPatience(options: WaitOptions): Patience {
  const { maxWaitMs = 0, maxWaiters = 10_000, onStoreError = 'throw', storeTimeoutMs = 1000 } = options;
  return {
    maxWaitMs: wholeNumber('maxWaitMs', maxWaitMs, 0, Infinity),
    maxWaiters: wholeNumber('maxWaiters', maxWaiters, 1, Infinity),
    onStoreError: oneOf('onStoreError', onStoreError, ['throw', 'allow']),
    storeTimeoutMs: wholeNumber('storeTimeoutMs', storeTimeoutMs, 1),
  };
}

export const WAIT_OPTIONS = ['maxWaitMs', 'maxWaiters', 'onStoreError', 'storeTimeoutMs'];

export interface AcquireOptions {
  /** Each key has a limit of its own. Default: one key for all calls. */
  key?: string | number;
  /** Permits or slots that the call takes. Default 1. */
  cost?: number;
}

export function toKey(key: unknown): string {
  if (typeof key === 'string') return key;
  if (Number.isFinite(key)) return String(key);
  throw badOption('key', 'a string or a number', key);
}
