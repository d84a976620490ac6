import { Tally } from '../harness/tally.js';
import { numberedBatches, order, USUAL_BYTES } from './bodies.js';
import { httpRequest, withConnections } from './connection.js';
import { closedLoop } from './loops.js';

const DISTINCT_BODIES = 2000;
const DISTINCT_BYTES = 16 * 1024 * 1024;

/** Load on one queue over HTTP, Weir's or a peer's. It counts what the server confirms, for `verify`. */
export class HttpQueue {
  accepted = 0;
  acknowledged = 0;

  /** `stored()` counts what the store holds. `wrap` and `unwrap` convert an order to and from a list's entry. */
  constructor({ ports, ref, senderKey, receiverKey, stored, wrap, unwrap }) {
    Object.assign(this, { ports, ref, senderKey, receiverKey, stored, wrap, unwrap });
  }

  publishRequest(json, { query = '', headers } = {}) {
    const path = `/v1/messages/${this.ref.messageType}${query}`;
    return httpRequest({ path, key: this.senderKey, headers, json });
  }

  batchRequest(orders, messageOptions) {
    const messages = orders.map((one) => ({ ...this.wrap(one), ...messageOptions }));
    const path = `/v1/messages/${this.ref.messageType}/batch`;
    return httpRequest({ path, key: this.senderKey, json: { messages } });
  }

  /** A function from an index to a request that was built beforehand. */
  prebuilt({ batch, bytes = USUAL_BYTES, query, messageOptions } = {}) {
    const length = Math.ceil(Math.min(DISTINCT_BODIES, DISTINCT_BYTES / bytes) / (batch ?? 1));
    const requests = Array.from({ length }, () =>
      batch
        ? this.batchRequest(
            Array.from({ length: batch }, () => order(bytes)),
            messageOptions,
          )
        : this.publishRequest(order(bytes), { query }),
    );
    return (index) => requests[index % length];
  }

  /** Resolves to how many messages were accepted. */
  async send(connection, request, count = 1) {
    await connection.send(request, 202);
    this.accepted += count;
    return count;
  }

  /** Publishes as fast as it can, for `ms` or for `steps` requests, and resolves to messages a second. */
  async publish({ connections = 64, request, ...load }) {
    request ??= this.prebuilt(load);
    const { rate } = await withConnections(this.ports, connections, (callers) =>
      closedLoop(callers, load, (connection, index) => this.send(connection, request(index), load.batch)),
    );
    return rate;
  }

  /** Publishes the messages that `drain(count)` expects. */
  fill(count) {
    return withConnections(this.ports, 1, async ([connection]) => {
      for (const orders of numberedBatches(count))
        await this.send(connection, this.batchRequest(orders), orders.length);
    });
  }

  async pull(connection, pullOptions) {
    return (await this.#receiverCall(connection, 'pull', pullOptions)).messages;
  }

  /** Resolves to how many were acknowledged, which must be all. */
  async ack(connection, messages) {
    if (messages.length === 0) return 0;
    const receipts = messages.map(({ receipt }) => receipt);
    const { settled } = await this.#receiverCall(connection, 'ack', { receipts });
    if (settled !== receipts.length) throw new Error(`Only ${settled} of ${receipts.length} were settled`);
    this.acknowledged += settled;
    return settled;
  }

  /** Pulls, parses and acknowledges until none is ready, and resolves to messages a second. */
  async drain(count, { connections = 4, max = 500 } = {}) {
    const tally = new Tally(count);
    const { rate } = await withConnections(this.ports, connections, (callers) =>
      closedLoop(callers, { steps: connections }, async (connection) => {
        let moved = 0;
        for (let messages; (messages = await this.pull(connection, { max })).length > 0;) {
          for (const message of messages) tally.mark(this.unwrap(message));
          moved += await this.ack(connection, messages);
        }
        return moved;
      }),
    );
    await tally.complete;
    return rate;
  }

  /** Fails unless the store holds exactly what was accepted and not acknowledged. */
  async verify() {
    const [expected, stored] = [this.accepted - this.acknowledged, await this.stored()];
    if (stored !== expected) throw new Error(`${expected} messages should be stored, and ${stored} are`);
  }

  async #receiverCall(connection, action, json) {
    const path = `/v1/subscriptions/${this.ref.client}/${this.ref.messageType}/${action}`;
    return JSON.parse(await connection.send(httpRequest({ path, key: this.receiverKey, json }), 200));
  }
}
