import type { Patience } from './call-options.js';
import type { Store } from './store.js';

export interface Caller<Request, Answer> {
  request: Request;
  patience: Patience;
  signal?: AbortSignal;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
  /** Gets an answer that was on its way when the caller left. */
  onAbandoned?(answer: Answer): void;
}

export interface Waiter<Request, Answer> extends Caller<Request, Answer> {
  arrivedAt: number;
  deadline: number;
  /** False until a round has found that it must wait and may. */
  queued: boolean;
  cancelDeadline?: () => void;
}

/** What one look at the store decided. */
export interface Round<Request, Answer> {
  answers: Map<Waiter<Request, Answer>, Answer | Error>;
  /** Newcomers who are to wait. */
  queued: Waiter<Request, Answer>[];
  /** When to look again, on the local clock. */
  wakeAt: number;
}

/** One listener for each signal, since adding and removing listeners takes time in proportion to their number. */
const abortHandlers = new WeakMap<AbortSignal, Map<object, () => void>>();

function handlersOf(signal: AbortSignal): Map<object, () => void> {
  const known = abortHandlers.get(signal);
  if (known) return known;
  const handlers = new Map<object, () => void>();
  abortHandlers.set(signal, handlers);
  signal.addEventListener('abort', () => handlers.forEach((handler) => handler()), { once: true });
  return handlers;
}

/** The line with this id, which is in `lines` only while someone waits in it. */
export function lineIn<Line>(
  lines: Map<string, Line>,
  id: string,
  open: (onEmpty: () => void) => Line,
): Line {
  const line: Line = lines.get(id) ?? open(() => lines.get(id) === line && lines.delete(id));
  lines.set(id, line);
  return line;
}

/** The callers waiting for one key, in order of arrival. They reserve nothing while they wait. */
export abstract class WaitingLine<Request, Answer, Outcome extends Round<Request, Answer>> {
  protected readonly waiters = new Set<Waiter<Request, Answer>>();
  /** Newcomers, and waiters whose time is up: the next round must answer or queue each. */
  protected readonly undecided = new Set<Waiter<Request, Answer>>();
  private serving = false;
  private serveAgain = false;
  private cancelWake?: () => void;

  constructor(
    protected readonly store: Store,
    private readonly onEmpty: () => void,
  ) {}

  /** Undefined if there is nothing to ask the store. */
  protected abstract serve(): Outcome | Promise<Outcome> | undefined;
  protected abstract onServed(outcome: Outcome): void;
  /** A queued waiter was aborted. */
  protected onLeft(): void {}

  join(caller: Caller<Request, Answer>): void {
    const arrivedAt = this.store.clock.now();
    const waiter = { ...caller, arrivedAt, deadline: arrivedAt + caller.patience.maxWaitMs, queued: false };
    this.waiters.add(waiter);
    this.undecided.add(waiter);
    if (waiter.signal) handlersOf(waiter.signal).set(waiter, () => this.abort(waiter));
    this.wake();
  }

  wake(): void {
    this.serveAgain = this.serving;
    if (this.serving) return;
    this.serving = true;
    this.cancelWake?.();
    const outcome = this.serve();
    if (!(outcome instanceof Promise)) return this.settle(outcome);
    outcome.then(
      (served) => this.settle(served),
      (error: unknown) => {
        for (const waiter of this.waiters) this.remove(waiter)?.reject(error);
        this.settle(undefined);
      },
    );
  }

  /** Whether one more may wait, beside those whom `round` leaves waiting so far. */
  protected hasRoom(waiter: Waiter<Request, Answer>, round: Round<Request, Answer>, served: number): boolean {
    const waiting = this.waiters.size - this.undecided.size - served + round.queued.length;
    return waiting < waiter.patience.maxWaiters;
  }

  private settle(outcome: Outcome | undefined): void {
    if (outcome) {
      this.onServed(outcome);
      for (const [waiter, answer] of outcome.answers) {
        if (answer instanceof Error) this.remove(waiter)?.reject(answer);
        else if (this.remove(waiter)) waiter.resolve(answer);
        else waiter.onAbandoned?.(answer);
      }
      for (const waiter of outcome.queued) if (this.undecided.delete(waiter)) this.queue(waiter);
    }
    this.serving = false;
    if (this.serveAgain) this.wake();
    else if (this.waiters.size === 0) this.onEmpty();
    else if (outcome) this.cancelWake = this.at(outcome.wakeAt, () => this.wake());
  }

  private queue(waiter: Waiter<Request, Answer>): void {
    waiter.queued = true;
    // It gets one last round, because its turn may come in the very tick of its deadline.
    waiter.cancelDeadline = this.at(waiter.deadline, () => {
      this.undecided.add(waiter);
      this.wake();
    });
  }

  private at(time: number, callback: () => void): (() => void) | undefined {
    const { clock } = this.store;
    return time === Infinity ? undefined : clock.setTimer(callback, time - clock.now());
  }

  private abort(waiter: Waiter<Request, Answer>): void {
    const [first] = this.waiters;
    this.remove(waiter)?.reject(waiter.signal?.reason);
    if (waiter.queued) this.onLeft();
    // The round under way may be waiting on its behalf, once those ahead of it have been served.
    if (this.serving) this.wake();
    // Not at once: those behind it may share its signal, and must leave before anything is granted to them.
    else if (waiter === first) queueMicrotask(() => this.wake());
  }

  private remove(waiter: Waiter<Request, Answer>): Waiter<Request, Answer> | undefined {
    if (!this.waiters.delete(waiter)) return undefined;
    this.undecided.delete(waiter);
    waiter.cancelDeadline?.();
    if (waiter.signal) handlersOf(waiter.signal).delete(waiter);
    return waiter;
  }
}
