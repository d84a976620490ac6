// Preloaded into an instance. Each SIGUSR2 moves its wall clock: ten minutes ahead, ten behind, right again.
const offsets = [0, 600_000, -600_000];
const trueNow = Date.now;
const skewedNow = () => trueNow() + offsets[0];

Date.now = skewedNow;
globalThis.Date = new Proxy(Date, {
  construct: (target, values, kind) =>
    Reflect.construct(target, values.length > 0 ? values : [skewedNow()], kind),
});
process.on('SIGUSR2', () => offsets.push(offsets.shift()));
