import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../common/backoff.js';
import { waitAtMost, withTimeLimit } from '../../common/time-limit.js';
import type { SourceBatch } from '../source.js';
import { type ReceiveWindow, SOON_MS } from './receive-window.js';
import type { LoopSettings } from './settings.js';

/** Keeps a source that answers "empty" at once from being asked in a tight loop. */
const EMPTY_POLL_MS = 250;
/** A receive this young may have messages on their way, which aborting it would strand until their lease ends. */
const ANSWER_MS = 500;
const MAX_RECEIVES = 32;

export interface Load {
  /** Messages that have a slot or wait for one. */
  inHand: number;
  /** Those of them that the limits hold up. */
  unstarted: number;
  /** Messages behind another of their sequence. Nobody else could take them, so they keep no other sequence out. */
  inLine: number;
  /** How many more messages may wait for their keys. */
  keyRoom: number;
}

/** Decides when to receive and how many, and keeps at it whatever the source does. */
export class Poller {
  private readonly calls = new Set<Promise<unknown>>();
  private readonly stopped = new AbortController();
  private receives = 0;
  private asked = 0;
  /** Each full receive allows one more at a time, so a few messages never open many polls. */
  private maxReceives = 1;
  private failures = 0;
  private lastCallAt = 0;
  private slotIdleSince = Infinity;

  constructor(
    private readonly settings: LoopSettings,
    private readonly window: ReceiveWindow,
    private readonly onBatch: (batch: SourceBatch, askedAt: number, wasFull: boolean) => void,
    private readonly onFree: () => void,
  ) {}

  poll({ inHand, unstarted, inLine, keyRoom }: Load, now: number): void {
    const { maxReceive, billedPerCall } = this.settings.source.traits;
    const { capacity } = this.window;
    if (inLine >= capacity * maxReceive) return;
    while (this.receives < this.maxReceives) {
      const room = Math.min(this.window.room(inHand, unstarted), keyRoom) - this.asked;
      if (room <= 0) return;
      if (room < this.window.worthwhile && inHand + this.asked > 0) {
        if (inHand + this.asked >= capacity) return;
        this.slotIdleSince = Math.min(this.slotIdleSince, now);
        if (billedPerCall && now - this.slotIdleSince < SOON_MS) return;
      }
      this.slotIdleSince = Infinity;
      void this.receive(Math.min(room, maxReceive));
    }
  }

  async stop(): Promise<void> {
    await waitAtMost(this.lastCallAt + ANSWER_MS - performance.now(), Promise.allSettled(this.calls));
    this.stopped.abort();
    await waitAtMost(ANSWER_MS, Promise.allSettled(this.calls));
  }

  private async receive(max: number): Promise<void> {
    const { source, sourceTimeoutMs, report } = this.settings;
    const { signal } = this.stopped;
    const startedAt = (this.lastCallAt = performance.now());
    let pauseMs = 0;
    this.receives++;
    this.asked += max;
    try {
      const count = await withTimeLimit(source.traits.waitMs + sourceTimeoutMs, signal, (limit) =>
        this.track(this.deliver(max, startedAt, limit)),
      );
      this.failures = 0;
      if (count === 0) pauseMs = startedAt + EMPTY_POLL_MS - performance.now();
    } catch (error) {
      this.maxReceives = 1;
      pauseMs = backoffMs(++this.failures);
      if (!signal.aborted) report(error, 'receive');
    }
    if (pauseMs > 0) await sleep(pauseMs, undefined, { signal }).catch(() => {});
    this.receives--;
    this.asked -= max;
    this.onFree();
  }

  /** Messages are passed on even if they come after the time limit: they are ours now. */
  private async deliver(max: number, askedAt: number, signal: AbortSignal): Promise<number> {
    const { source } = this.settings;
    const batch = await source.receive(max, signal);
    const count = batch.messages.length;
    const wasFull = count >= max;
    this.maxReceives = wasFull ? Math.min(this.maxReceives + 1, this.window.receivesAtOnce, MAX_RECEIVES) : 1;
    this.window.received(batch.messages, wasFull, performance.now() - askedAt);
    if (count > 0) this.onBatch(batch, askedAt, wasFull);
    return count;
  }

  private track<Result>(call: Promise<Result>): Promise<Result> {
    this.calls.add(call);
    return call.finally(() => this.calls.delete(call));
  }
}
