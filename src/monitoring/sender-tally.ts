import type { PublishOutcome } from '../common/bus-events.js';
import { checkName } from '../input/fields.js';
import { HISTORY_MS, UNNAMED } from '../protocol/statistics.js';

export const MAX_SENDERS = 1000;
/** Pairs of sender and type. */
export const MAX_STREAMS = 5000;
/** A sender that ignores `no_subscribers` has any type accepted, and must leave names for the others. */
const MAX_STREAMS_OF_A_SENDER = MAX_STREAMS / 2;
/** Enough to show a misspelt type, and too few for made-up ones to matter. */
export const MAX_UNPROVEN_TYPES = 10;

export interface SenderCount {
  sender: string;
  messageType: string;
  outcome: PublishOutcome;
  messages: number;
}

interface Stream {
  sender: string;
  messageType: string;
  /** Nothing has shown yet that anyone subscribes to the type. */
  unproven: boolean;
  counts: Map<PublishOutcome, { total: number; saved: number }>;
  savedAt: number;
}

interface Sender {
  name: string;
  streams: Map<unknown, Stream>;
  unprovenTypes: number;
}

function nameOrUnnamed(given: unknown): string {
  try {
    return checkName('name', given);
  } catch {
    return UNNAMED;
  }
}

/** This instance's count of messages by sender, type and outcome. Past its bounds, names give way to `UNNAMED`. */
export class SenderTally {
  private readonly senders = new Map<unknown, Sender>();
  private readonly streams = new Set<Stream>();

  count(givenSender: unknown, givenType: unknown, outcome: PublishOutcome, messages: number): void {
    const sender = this.senders.get(givenSender) ?? this.senderCalled(nameOrUnnamed(givenSender));
    const proves = outcome === 'accepted' || outcome === 'queue_overflow';
    // Without a valid key, the type is anybody's text.
    const type = givenSender === undefined ? UNNAMED : givenType;
    const stream = sender.streams.get(type) ?? this.streamOf(sender, nameOrUnnamed(type), proves);
    if (proves && stream.unproven) {
      stream.unproven = false;
      sender.unprovenTypes--;
    }
    const count = stream.counts.get(outcome);
    if (count) count.total += messages;
    else stream.counts.set(outcome, { total: messages, saved: 0 });
  }

  *totals(): Iterable<SenderCount> {
    for (const { sender, messageType, counts } of this.streams)
      for (const [outcome, { total }] of counts) yield { sender, messageType, outcome, messages: total };
  }

  /** Hands `write` what is not saved yet, if anything. If it fails, the next call has those counts again. */
  async save(now: number, write: (counts: SenderCount[]) => Promise<unknown>): Promise<void> {
    const unsaved = [...this.streams].flatMap((stream) =>
      [...stream.counts]
        .filter(([, { total, saved }]) => total > saved)
        .map(([outcome, count]) => ({ stream, outcome, count, messages: count.total - count.saved })),
    );
    if (unsaved.length > 0) {
      await write(
        unsaved.map(({ stream: { sender, messageType }, outcome, messages }) => ({
          sender,
          messageType,
          outcome,
          messages,
        })),
      );
    }
    for (const { stream, count, messages } of unsaved) {
      count.saved += messages;
      stream.savedAt = now;
    }
    for (const stream of this.streams) if (now - stream.savedAt > HISTORY_MS) this.forgetIfSaved(stream);
  }

  private senderCalled(name: string): Sender {
    const known = this.senders.get(name);
    if (known) return known;
    if (name !== UNNAMED && this.senders.size >= MAX_SENDERS) return this.senderCalled(UNNAMED);
    const sender = { name, streams: new Map(), unprovenTypes: 0 };
    this.senders.set(name, sender);
    return sender;
  }

  private streamOf(sender: Sender, messageType: string, proven: boolean): Stream {
    const known = sender.streams.get(messageType);
    if (known) return known;
    const named = messageType !== UNNAMED;
    const unproven = named && !proven;
    const isFull = this.streams.size >= MAX_STREAMS || sender.streams.size >= MAX_STREAMS_OF_A_SENDER;
    if ((named && isFull) || (unproven && sender.unprovenTypes >= MAX_UNPROVEN_TYPES))
      return this.streamOf(sender, UNNAMED, false);
    if (unproven) sender.unprovenTypes++;
    const stream = { sender: sender.name, messageType, unproven, counts: new Map(), savedAt: Infinity };
    sender.streams.set(messageType, stream);
    this.streams.add(stream);
    return stream;
  }

  private forgetIfSaved(stream: Stream): void {
    if ([...stream.counts.values()].some(({ total, saved }) => total > saved)) return;
    const sender = this.senders.get(stream.sender) as Sender;
    this.streams.delete(stream);
    sender.streams.delete(stream.messageType);
    if (stream.unproven) sender.unprovenTypes--;
    if (sender.streams.size === 0) this.senders.delete(sender.name);
  }
}
