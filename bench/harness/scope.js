/** Owns servers, processes and databases, and stops them in reverse order, even those that are still starting. */
export class Scope {
  #started = [];
  #shared = new Map();
  #stopped;

  /** `report` hears of failures to stop. */
  constructor(name, report, parent) {
    this.name = name;
    this.report = report;
    /** The scope that lasts as long as the scenario. */
    this.scenario = parent?.scenario ?? this;
  }

  /** `start` resolves to something with a `stop()`. */
  async start(start) {
    return this.#own(start, this.#started.length);
  }

  /** Starts it at most once in a scenario, and stops it after all that may depend on it. */
  shared(start) {
    const { scenario } = this;
    if (!scenario.#shared.has(start)) scenario.#shared.set(start, scenario.#own(start, 0));
    return scenario.#shared.get(start);
  }

  /** Whatever `work` starts in the scope it is given is gone by the time this settles. */
  async within(work) {
    const inner = await this.start(() => new Scope(this.name, this.report, this));
    try {
      return await work(inner);
    } finally {
      await inner.stop();
    }
  }

  stop() {
    return (this.#stopped ??= this.#stopAll());
  }

  #own(start, place) {
    if (this.#stopped) throw new Error('The benchmark is stopping');
    const starting = Promise.resolve(start());
    this.#started.splice(place, 0, starting);
    return starting;
  }

  async #stopAll() {
    for (const starting of this.#started.toReversed()) {
      // A failure to start was reported to whoever asked for it.
      const started = await starting.catch(() => undefined);
      try {
        await started?.stop();
      } catch (error) {
        this.report(error);
      }
    }
  }
}
