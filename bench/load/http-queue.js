import { checkStored, Tally } from '../harness/tally.js';
import { FETCH_SIZE, FETCHERS } from '../libraries/names.js';
import { numberedBatches, order, USUAL_BYTES } from './bodies.js';
import { httpRequest, withConnections } from './connection.js';
import { closedLoop, share } from './loops.js';

const CHURN_BATCH = 100;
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
    const messages = orders.map((one) => ({
      ...this.wrap(one),
      ...(typeof messageOptions === 'function' ? messageOptions(one) : messageOptions),
    }));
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

  /** Resolves to `count`, the number of messages in the request. */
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
    return withConnections(this.ports, Math.min(FETCHERS, Math.ceil(count / 1000)), (callers) =>
      share(numberedBatches(count), callers, (connection, orders) =>
        this.send(connection, this.batchRequest(orders), orders.length),
      ),
    );
  }

  /** Publishes `count` small messages by the fastest way. */
  preload(count, messageOptions) {
    return this.publish({ connections: 4, batch: 1000, bytes: 100, steps: count / 1000, messageOptions });
  }

  /** Eight loops each publish a batch, then pull and acknowledge one, for `ms`. Resolves to messages a second. */
  async churn(ms) {
    const request = this.prebuilt({ batch: CHURN_BATCH });
    const { rate } = await withConnections(this.ports, 8, (callers) =>
      closedLoop(callers, { ms }, async (connection, index) => {
        await this.send(connection, request(index), CHURN_BATCH);
        return this.take(connection, CHURN_BATCH);
      }),
    );
    return rate;
  }

  /** Gives `work` one connection. */
  connected(work) {
    return withConnections(this.ports, 1, ([connection]) => work(connection));
  }

  async pull(connection, pullOptions) {
    return (await this.#receiverCall(connection, 'pull', pullOptions)).messages;
  }

  /** Pulls and acknowledges up to `max`, and resolves to how many that was. */
  async take(connection, max) {
    return this.ack(connection, await this.pull(connection, { max }));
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

  /**
   * Pulls, parses and acknowledges the messages numbered 0 to `count - 1`, and resolves to messages a second.
   * Without `waitMs`, a receiver stops at its first empty pull.
   */
  async drain(count, { connections = FETCHERS, max = FETCH_SIZE, waitMs, onArrival } = {}) {
    const tally = new Tally(count);
    const receive = async (connection) => {
      let moved = 0;
      while (!tally.over) {
        const messages = await this.pull(connection, { max, waitMs });
        if (messages.length === 0 && !waitMs) break;
        const orders = messages.map(this.unwrap);
        if (orders.length > 0) onArrival?.(orders);
        for (const one of orders) tally.mark(one);
        moved += await this.ack(connection, messages);
      }
      return moved;
    };
    const { rate } = await withConnections(this.ports, connections, (callers) =>
      closedLoop(callers, { steps: connections }, receive),
    );
    await tally.complete;
    return rate;
  }

  async verify() {
    checkStored(this.accepted - this.acknowledged, await this.stored());
  }

  async #receiverCall(connection, action, json) {
    const path = `/v1/subscriptions/${this.ref.client}/${this.ref.messageType}/${action}`;
    return JSON.parse(await connection.send(httpRequest({ path, key: this.receiverKey, json }), 200));
  }
}
