import type { AcquireOptions } from './call-options.js';
import { badOption } from './option-checks.js';

export interface StepOptions extends AcquireOptions {
  signal?: AbortSignal;
}

export interface ExecuteOptions<Args extends readonly unknown[]> extends StepOptions {
  /** What the operation is called with. */
  args?: Args;
}

/** Anything that runs an operation under some rule: a strategy, a concurrency limiter, a retry of your own. */
export interface Step {
  execute(operation: () => unknown, options: StepOptions): unknown;
}

/** The calling convention that strategies, limiters and their combinations share. */
export abstract class ComposableStep {
  protected abstract run<Result>(operation: () => Result, options: StepOptions): Promise<Awaited<Result>>;

  /** Calls `operation(...args)` once it is admitted. */
  execute<Result, Args extends readonly unknown[] = []>(
    operation: (...args: Args) => Result,
    options?: ExecuteOptions<Args>,
  ): Promise<Awaited<Result>>;
  /** Once admitted, has `step` run the function in `args[0]` with the remaining `args`. */
  execute<Result, Args extends readonly unknown[] = []>(
    step: Step,
    options: StepOptions & { args: readonly [(...args: Args) => Result, ...Args] },
  ): Promise<Awaited<Result>>;
  execute(
    operation: Step | ((...args: unknown[]) => unknown),
    options: ExecuteOptions<readonly unknown[]> = {},
  ): Promise<unknown> {
    const { args = [] } = options;
    if (!Array.isArray(args)) return Promise.reject(badOption('args', 'an array', args));
    if (typeof operation === 'function') return this.run(() => operation(...args), options);

    const [inner, ...rest] = args as unknown[];
    if (isStep(operation) && typeof inner === 'function') {
      return this.wrap(operation).run((): unknown => inner(...rest), options);
    }
    return Promise.reject(
      badOption('operation', 'a function, or a step with a function as args[0]', operation),
    );
  }

  /** A step that passes this one, then `inner`. Both get the call's `signal`, `key` and `cost`. */
  wrap(inner: Step): ComposableStep {
    if (!isStep(inner)) throw badOption('The inner step', 'an object with an execute method', inner);
    return new NestedSteps(this, inner);
  }
}

class NestedSteps extends ComposableStep {
  constructor(
    private readonly outer: ComposableStep,
    private readonly inner: Step,
  ) {
    super();
  }

  protected run<Result>(
    operation: () => Result,
    { signal, key, cost }: StepOptions,
  ): Promise<Awaited<Result>> {
    const options = { signal, key, cost };
    return this.outer.execute(() => this.inner.execute(operation, options) as Result, options);
  }
}

function isStep(value: Partial<Step> | undefined): boolean {
  return typeof value?.execute === 'function';
}
