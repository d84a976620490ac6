import { randomBytes, randomInt, randomUUID } from 'node:crypto';

export const USUAL_BYTES = 260;
const ROOM_FOR_SEQ = '"seq":100000,'.length;

/** An order of exactly `bytes` as JSON. Its ids, amounts and token are random, so it hardly compresses. */
export function order(bytes = USUAL_BYTES) {
  const head = { orderId: randomUUID(), totalCents: randomInt(100, 1e6) };
  const details = {
    customerId: randomUUID(),
    placedAt: new Date(Date.now() - randomInt(1e9)).toISOString(),
    items: [{ sku: randomBytes(5).toString('hex'), quantity: randomInt(1, 10) }],
  };
  const fields = { ...head, ...(bytes > 200 && details), token: '' };
  const room = bytes - JSON.stringify(fields).length;
  return { ...fields, token: randomBytes(room).toString('base64url').slice(0, room) };
}

const stock = Array.from({ length: 4096 }, () => order(USUAL_BYTES - ROOM_FOR_SEQ));

/** An order that a `Tally` can tick off. */
export const numberedOrder = (seq) => ({ seq, ...stock[seq % stock.length] });

export const numberedOrders = (first, count) =>
  Array.from({ length: count }, (_, index) => numberedOrder(first + index));

/** The orders numbered 0 to `count - 1`, in lists of at most `size`. */
export function* numberedBatches(count, size = 1000) {
  for (let first = 0; first < count; first += size)
    yield numberedOrders(first, Math.min(size, count - first));
}
