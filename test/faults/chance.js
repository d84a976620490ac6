import { createHash } from 'node:crypto';

/** Repeatable choices. Each actor has its own stream, so that the timing of one does not change another's. */
export function chanceFor(seed, actor) {
  let drawn = 0;
  const next = () =>
    createHash('md5').update(`${seed} ${actor} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return {
    between,
    oneIn: (count) => next() * count < 1,
    pick: (items) => items[between(0, items.length - 1)],
    shuffle: (items) =>
      items
        .map((item) => ({ item, rank: next() }))
        .toSorted((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
