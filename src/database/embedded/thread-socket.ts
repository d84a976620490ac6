import { Duplex } from 'node:stream';
import type { DatabaseThread } from './database-thread.js';
import { traffic } from './worker-messages.js';

const terminateMessage = 'X'.charCodeAt(0);

/** Lends the thread's one session to one socket at a time. */
export class SessionLine {
  private holder?: ThreadSocket;
  private connectionId = 0;
  private refusal?: Error;

  constructor(private readonly thread: DatabaseThread) {
    thread.onTraffic = ({ connectionId, bytes }) => {
      // A connection that was dropped mid-query still gets its reply, which must not reach the next.
      if (connectionId === this.connectionId) this.holder?.push(bytes);
    };
  }

  /** Returns the reason if the socket cannot have the session. */
  take(socket: ThreadSocket): Error | undefined {
    if (this.refusal) return this.refusal;
    if (this.holder) return new Error('The embedded database takes one connection at a time');
    this.holder = socket;
    this.connectionId++;
    return undefined;
  }

  send(socket: ThreadSocket, chunks: Buffer[]): void {
    if (socket === this.holder) this.thread.send(traffic(this.connectionId, chunks));
  }

  release(socket: ThreadSocket): void {
    if (socket !== this.holder) return;
    this.holder = undefined;
    this.thread.send({ type: 'disconnect' });
  }

  /** Fails the open connection and all later ones. */
  cut(reason: Error): void {
    this.refusal = reason;
    this.holder?.destroy(reason);
  }
}

/** As much of `net.Socket` as pg uses. pg writes whole messages, and corks those of one query together. */
export class ThreadSocket extends Duplex {
  constructor(private readonly line: SessionLine) {
    super();
  }

  connect(): void {
    const refusal = this.line.take(this);
    process.nextTick(() => (refusal ? this.destroy(refusal) : this.emit('connect')));
  }

  setNoDelay(): void {}
  setKeepAlive(): void {}
  ref(): void {}
  unref(): void {}

  override _read(): void {}

  override _writev(writes: { chunk: Buffer }[], done: () => void): void {
    const chunks = writes.map(({ chunk }) => chunk);
    // The pool may open its next connection before this one has finished closing.
    if (chunks[0]?.[0] === terminateMessage) this.line.release(this);
    else this.line.send(this, chunks);
    done();
  }

  override _final(done: () => void): void {
    this.push(null);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.line.release(this);
    done(error);
  }
}
