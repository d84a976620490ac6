/** A limit in memory is decided without a promise, unless one of the user's functions gives one. */
export type MaybeAsync<Value> = Value | Promise<Value>;

export function andThen<Value, Result>(
  value: MaybeAsync<Value>,
  next: (value: Value) => MaybeAsync<Result>,
): MaybeAsync<Result> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}

export function mapAll<Item, Result>(
  items: readonly Item[],
  each: (item: Item) => MaybeAsync<Result>,
): MaybeAsync<Result[]> {
  let isAsync = false;
  const results = items.map((item) => {
    const result = each(item);
    if (!isThenable(result)) return result;
    isAsync = true;
    const promise = Promise.resolve(result);
    // If a later item throws, nobody awaits this one, and its rejection would end the process.
    promise.catch(() => {});
    return promise;
  });
  return isAsync ? Promise.all(results.map(async (result) => result)) : (results as Result[]);
}

export function isThenable<Value>(value: MaybeAsync<Value>): value is Promise<Value> {
  return typeof (value as Partial<Promise<Value>> | undefined)?.then === 'function';
}
