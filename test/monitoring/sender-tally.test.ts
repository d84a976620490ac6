import {
  MAX_SENDERS,
  MAX_STREAMS,
  MAX_UNPROVEN_TYPES,
  SenderTally,
} from '../../src/monitoring/sender-tally.js';
import { HISTORY_MS } from '../../src/protocol/statistics.js';

const total = (counts) => counts.reduce((sum, { messages }) => sum + messages, 0);
const distinct = (counts, field) => new Set(counts.map((count) => count[field]));

async function saved(tally, now = 0) {
  let counts = [];
  await tally.save(now, async (given) => (counts = given));
  return counts;
}

test('made-up types are lumped together, and crowd out no real one', () => {
  const tally = new SenderTally();
  for (let n = 0; n < 10_000; n++) tally.count('shop', `Made${n}`, 'no_subscribers', 1);
  tally.count('shop', 'Real', 'accepted', 1);
  tally.count('shop', 'Real', 'rate_limit_exceeded', 1);
  const counts = [...tally.totals()];
  expect(distinct(counts, 'messageType').size).toBe(MAX_UNPROVEN_TYPES + 2);
  expect(counts.filter(({ messageType }) => messageType === 'Real')).toHaveLength(2);
  expect(total(counts)).toBe(10_002);
});

test("one sender's accepted types leave names for the others", () => {
  const tally = new SenderTally();
  for (let n = 0; n < MAX_STREAMS; n++) tally.count('noisy', `Ignored${n}`, 'accepted', 1);
  tally.count('shop', 'Order', 'accepted', 1);
  expect([...tally.totals()].at(-1)).toMatchObject({ sender: 'shop', messageType: 'Order' });
});

test('senders and pairs are bounded, and no message goes uncounted', () => {
  const tally = new SenderTally();
  for (let n = 0; n < 30_000; n++) tally.count(`sender${n % 3000}`, `Type${n}`, 'accepted', 2);
  const counts = [...tally.totals()];
  expect(distinct(counts, 'sender').size).toBe(MAX_SENDERS + 1);
  expect(counts.length).toBeLessThanOrEqual(MAX_STREAMS + MAX_SENDERS + 1);
  expect(total(counts)).toBe(60_000);
});

test('names are counted in NFC, and invalid ones not at all', () => {
  const tally = new SenderTally();
  for (const type of ['Caf\u00e9', 'Cafe\u0301', 'a\0b', {}]) tally.count('shop', type, 'forbidden', 1);
  expect([...tally.totals()].map(({ messageType, messages }) => [messageType, messages])).toEqual([
    ['Caf\u00e9', 2],
    ['*', 2],
  ]);
});

test('a failed save loses nothing, nor does a count made during a save', async () => {
  const tally = new SenderTally();
  tally.count('shop', 'Order', 'accepted', 1);
  await expect(tally.save(0, () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  await tally.save(0, async (counts) => {
    expect(total(counts)).toBe(1);
    tally.count('shop', 'Order', 'accepted', 5);
  });
  expect(total(await saved(tally))).toBe(5);
  const write = jest.fn();
  await tally.save(0, write);
  expect(write).not.toHaveBeenCalled();
});

test('an hour of silence frees the names', async () => {
  const tally = new SenderTally();
  for (let n = 0; n < MAX_UNPROVEN_TYPES; n++) tally.count('shop', `Made${n}`, 'no_subscribers', 1);
  await saved(tally);
  tally.count('shop', 'Real', 'accepted', 1);
  await saved(tally, HISTORY_MS + 1);
  tally.count('shop', 'Typo', 'no_subscribers', 1);
  expect(distinct([...tally.totals()], 'messageType')).toEqual(new Set(['Real', 'Typo']));
});
