import { LIMITS } from '../protocol/limits.js';
import type { Sending } from './publication.js';

/** With two requests under way, the bus stores one while the callers of the other carry on. */
const REQUESTS_AT_ONCE = 2;
/** Callers that shared a request come back together, and would never make two. So this many are split in halves. */
const WORTH_TWO_REQUESTS = 48;
/** The longest that a call waits for a slow or distant request before it goes in one more. */
const LONGEST_WAIT_MS = 10;
/** Within the 1 MB that proxies commonly allow a request. */
const REQUEST_BYTES = 512 * 1024;

/** Gathers the concurrent publishes of one message type into groups, each of which is one request. */
export class Merger {
  private waiting: Sending[] = [];
  private waitingBytes = 0;
  private underWay = 0;
  private scheduled = false;
  private timer: NodeJS.Timeout | undefined;

  /** `send` calls `onOver` once, when its request has ended in any way. */
  constructor(
    private readonly send: (group: Sending[], onOver: () => void) => void,
    private readonly onIdle: () => void,
  ) {}

  add(sending: Sending, bytes: number): void {
    if (this.waiting.length === LIMITS.batchMessages || this.waitingBytes + bytes > REQUEST_BYTES)
      this.flush();
    this.waiting.push(sending);
    this.waitingBytes += bytes;
    this.schedule();
  }

  private schedule(): void {
    if (this.scheduled) return;
    if (this.waiting.length === 0) {
      if (this.underWay === 0) this.onIdle();
    } else if (this.underWay >= REQUESTS_AT_ONCE) {
      this.timer ??= setTimeout(() => this.flush(), LONGEST_WAIT_MS);
    } else {
      this.scheduled = true;
      // One turn of the event loop lets in every call that is about to be made.
      setImmediate(() => {
        this.flush();
        this.scheduled = false;
        this.schedule();
      });
    }
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const group = this.waiting.filter(({ end }) => end);
    this.waiting = [];
    this.waitingBytes = 0;
    if (this.underWay === 0 && group.length >= WORTH_TWO_REQUESTS)
      this.start(group.splice(0, group.length >> 1));
    if (group.length > 0) this.start(group);
  }

  private start(group: Sending[]): void {
    this.underWay++;
    this.send(group, () => {
      this.underWay--;
      this.schedule();
    });
  }
}
