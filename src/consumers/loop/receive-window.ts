import type { SourceMessage } from '../source.js';
import { callSize, type LoopSettings } from './settings.js';

/** What "soon" means in "receive no more than can start soon". */
export const SOON_MS = 100;
/** A quiet group's message waits for the receive under way, so receives stay small while few groups are busy. */
const AHEAD_PER_GROUP = 64;
const FEW_GROUPS = 4;

/**
 * How many messages to receive. Each one finished soon after its receipt makes room for one more, and each late one
 * for one fewer, so a consumer has what it gets through in `SOON_MS`, or just enough to fill its slots.
 */
export class ReceiveWindow {
  /** The source serves groups in turn, and can pass one over. */
  groupsTakeTurns = false;
  /** Messages to have beyond the slots. */
  private ahead = 0;
  private busyGroups = Infinity;
  private roundTripMs = 1;
  /** Messages to bring to the common limits at a time. */
  private atLimits: number;

  constructor(private readonly settings: LoopSettings) {
    this.atLimits = this.maxAtLimits;
  }

  /** How many messages fill the slots. */
  get capacity(): number {
    return this.settings.concurrency * callSize(this.settings);
  }

  /** Receives may overtake each other, so a consumer that handles one call at a time makes no more than it must. */
  get receivesAtOnce(): number {
    const { concurrency, source } = this.settings;
    const isFast = concurrency > 1 && this.ahead > source.traits.maxReceive && !source.traits.billedPerCall;
    return Math.max(Math.ceil(this.capacity / source.traits.maxReceive), isFast ? 2 : 1);
  }

  private get maxAtLimits(): number {
    const atOnce = this.settings.limits?.capacity ?? Infinity;
    return atOnce < Infinity ? Math.min(atOnce, this.capacity) : Infinity;
  }

  /** `inHand` counts the messages that have a slot or wait for one; `unstarted`, those that the limits hold up. */
  room(inHand: number, unstarted: number): number {
    // While one message waits for a common limit, another could not start any sooner.
    const blocked = unstarted > 0 && this.atLimits < Infinity;
    const pastLimits = blocked ? -unstarted : Math.max(this.atLimits, callSize(this.settings));
    return this.ahead + Math.min(this.capacity - inHand, pastLimits);
  }

  /** The smallest receive that is worth a call while there is other work to do. */
  get worthwhile(): number {
    const { maxReceive, billedPerCall } = this.settings.source.traits;
    // A quiet group's message comes only with a receive, so beside a flood the next one goes out as soon as it can.
    if (this.busyGroups <= FEW_GROUPS) return 1;
    return Math.min(maxReceive, Math.ceil(this.room(0, 0) / (billedPerCall ? 1 : 2)));
  }

  received(messages: SourceMessage[], wasFull: boolean, tookMs: number): void {
    // A receive that was not full shows that there is no backlog, or that the messages are large.
    if (!wasFull) this.ahead = Math.min(this.ahead, 2 * messages.length);
    // A receive may have waited for its messages, so one long time counts for little.
    else this.roundTripMs += (Math.min(tookMs, 2 * this.roundTripMs) - this.roundTripMs) / 4;
    if (!messages[0]) return;
    this.groupsTakeTurns = messages[0].group !== undefined && !!this.settings.source.traits.canHoldOthers;
    this.busyGroups = this.groupsTakeTurns ? new Set(messages.map(({ group }) => group)).size : Infinity;
  }

  passedLimits(waitedMs: number): void {
    const next = waitedMs < SOON_MS ? this.atLimits + 1 : Math.ceil(this.atLimits / 2);
    this.atLimits = Math.min(next, this.maxAtLimits);
  }

  /** Both times run from the message's receipt. */
  finished(startedAfterMs: number, endedAfterMs: number): void {
    // Whatever waits here is ahead of a quiet group's next message, so with groups only a round trip's worth may.
    const inTime = endedAfterMs < SOON_MS && (!this.groupsTakeTurns || startedAfterMs <= this.roundTripMs);
    this.resize(inTime ? 1 : -1);
  }

  /** A message that waits for its key took no time, and other keys' messages may lie far behind it. */
  setAside(): void {
    this.resize(1);
  }

  close(): void {
    this.ahead = 0;
  }

  private resize(by: number): void {
    const { source, limits } = this.settings;
    const max = Math.min(
      // Two receives: one is being handled while the next arrives.
      2 * source.traits.maxReceive,
      AHEAD_PER_GROUP * this.busyGroups,
      Math.floor((limits?.ratePerMs ?? Infinity) * SOON_MS),
    );
    this.ahead = Math.max(Math.min(this.ahead + by, max), 0);
  }
}
