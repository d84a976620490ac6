import { options } from './options.js';

/**
 * Takes one sample of each contender in turn, round after round, and returns rows `{work, unit, contender, samples}`.
 * `measure(scope, contender)` resolves to figures `{work, unit, value}`; what it starts is stopped before the next turn.
 * A contender that is `missing` a program is reported as skipped: in its `works`, or else in all.
 */
export async function interleave(scope, contenders, measure) {
  const wanted = contenders.filter(({ peer }) => !(peer && options.weirOnly));
  const present = wanted.filter(({ missing }) => !missing);
  const rows = new Map();
  for (let round = 0; round < options.rounds; round++) {
    // The first round fixes the order of the rows. Later ones start elsewhere, so nobody always goes first.
    const first = round % present.length;
    for (const contender of [...present.slice(first), ...present.slice(0, first)]) {
      const figures = await scope.within((turn) => measure(turn, contender));
      for (const { value, ...figure } of [figures].flat()) {
        const row = { contender: contender.name, ...figure, samples: [] };
        if (!Number.isFinite(value)) throw new Error(`${row.work}: ${row.contender} gave ${value}`);
        const key = `${row.work}\n${row.contender}`;
        if (!rows.has(key)) rows.set(key, row);
        rows.get(key).samples.push(value);
      }
    }
  }
  const measured = [...new Set([...rows.values()].map(({ work }) => work))];
  const skipped = wanted
    .filter(({ missing }) => missing)
    .flatMap(({ name, missing, works = measured.length > 0 ? measured : [scope.name] }) =>
      works.map((work) => ({ work, contender: name, missing })),
    );
  return [...rows.values(), ...skipped];
}

/** The rounds of a figure that has nothing to be compared with. */
export const repeat = (scope, measure) => interleave(scope, [{ name: 'Weir' }], measure);
