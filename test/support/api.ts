import { Agent } from 'node:http';
import supertest from 'supertest';

export const ADMIN_KEY = 'admin-key-for-tests';

const connections = new Agent({ keepAlive: true });
let names = 0;

export const uniqueName = (prefix) => `${prefix}${++names}`;
export const receiptsOf = (messages) => messages.map(({ receipt }) => receipt);
export const bodiesOf = (messages) => messages.map(({ body }) => body);
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** supertest on a running server, with a key. */
export function api(url, key = ADMIN_KEY) {
  const method = (name) => (path) =>
    supertest(url)[name](path).agent(connections).auth(key, { type: 'bearer' });
  return Object.fromEntries(['get', 'post', 'put', 'patch', 'delete'].map((name) => [name, method(name)]));
}

async function bodyOf(request, status = 200) {
  const response = await request;
  if (response.status !== status)
    throw new Error(`Expected ${status}, got ${response.status}: ${response.text}`);
  return response.body;
}

/** The calls on one subscription. `publish` and `batch` return the response; the rest its body, or throw. */
export function queueOn(http, client, type) {
  const path = `/v1/subscriptions/${encodeURIComponent(client)}/${encodeURIComponent(type)}`;
  const publishPath = `/v1/messages/${encodeURIComponent(type)}`;
  const post = (action, body) => bodyOf(http.post(`${path}/${action}`).send(body));
  const settle = (action) => (messages, options) =>
    post(action, { receipts: receiptsOf(messages), ...options });
  const queue = {
    client,
    type,
    path,
    publishPath,
    ref: { client, messageType: type },
    via: (other) => queueOn(other, client, type),
    put: (settings) => bodyOf(http.put(path).send(settings)),
    patch: (settings) => bodyOf(http.patch(path).send(settings)),
    status: () => bodyOf(http.get(path)),
    publish: (body = 'hello', query = {}) =>
      http.post(publishPath).query(query).type('text/plain').send(body),
    batch: (messages) => http.post(`${publishPath}/batch`).send({ messages }),
    /** Publishes the bodies "0", "1", and so on, and returns their ids. */
    fill: async (count, options) =>
      (await bodyOf(queue.batch(times(count, (n) => ({ body: String(n), ...options }))), 202)).ids,
    pull: async (options) => (await post('pull', options)).messages,
    ack: settle('ack'),
    nack: settle('nack'),
    release: settle('release'),
    extend: settle('extend'),
    redrive: (body = { all: true }) => post('redrive', body),
    purge: (body = { what: 'messages' }) => post('purge', body),
    peek: (query = {}) => bodyOf(http.get(`${path}/messages`).query(query)),
    deadLetters: (query = {}) => bodyOf(http.get(`${path}/dead-letters`).query(query)),
    /** Pulls and acknowledges until nothing is ready. */
    async drain() {
      const all = [];
      for (let messages; (messages = await queue.pull({ max: 1000 })).length > 0; all.push(...messages))
        await queue.ack(messages);
      return all;
    },
  };
  return queue;
}

/** What every kind of running bus offers a test. */
export function busAt(url, adminKey = ADMIN_KEY) {
  const admin = api(url, adminKey);
  return {
    url,
    admin,
    async subscribe(settings = {}, { client = uniqueName('receiver'), type = uniqueName('Type') } = {}) {
      const queue = queueOn(admin, client, type);
      await queue.put(settings);
      return queue;
    },
    async createClient(settings = {}, name = uniqueName('sender')) {
      const path = `/v1/clients/${encodeURIComponent(name)}`;
      await bodyOf(admin.put(path).send(settings));
      const { id, key } = await bodyOf(admin.post(`${path}/keys`), 201);
      return { name, path, keyId: id, key, http: api(url, key) };
    },
  };
}

export const bounded = (maxQueueLength, settings) => ({
  restrictQueueLength: true,
  maxQueueLength,
  ...settings,
});
