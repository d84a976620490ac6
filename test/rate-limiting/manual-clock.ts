const settle = () => new Promise((resolve) => setImmediate(resolve));

/** A clock that moves only when told to. */
export class ManualClock {
  time = 0;
  timers = new Set();

  now() {
    return this.time;
  }

  setTimer(callback, delayMs, options) {
    const timer = { dueAt: this.time + Math.max(0, delayMs), callback, background: options?.background };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  }

  /** Timers that would keep a process alive. */
  get foregroundTimers() {
    return [...this.timers].filter(({ background }) => !background).length;
  }

  /** Fires each timer `lateMs` after it is due, and lets promises settle in between. */
  async advance(ms, { lateMs = 0 } = {}) {
    const end = this.time + ms;
    for (;;) {
      await settle();
      const [next] = [...this.timers].sort((a, b) => a.dueAt - b.dueAt);
      if (!next || next.dueAt + lateMs > end) break;
      this.timers.delete(next);
      this.time = Math.max(this.time, next.dueAt + lateMs);
      next.callback();
    }
    this.time = end;
  }
}
