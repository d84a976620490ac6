import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { sleep } from './processes.ts';

/**
 * A proxy to a port on loopback that can cut, stall and slow its connections. `targetPort` may be changed; while it
 * is undefined, connections are dropped. `bytesPerSecond` bounds the requests of all connections together.
 * `roundTripMs` delays each request.
 */
export async function startProxy(targetPort) {
  const sockets = new Set();
  const stalls = {};
  let wireFreeAt = 0;

  const relay = (direction) =>
    async function* (chunks) {
      for await (const chunk of chunks) {
        if (direction === 'requests' && proxy.bytesPerSecond) {
          wireFreeAt = Math.max(wireFreeAt, Date.now()) + (chunk.length * 1000) / proxy.bytesPerSecond;
          await sleep(wireFreeAt - Date.now());
        }
        if (direction === 'requests' && proxy.roundTripMs) await sleep(proxy.roundTripMs);
        const stall = stalls[direction];
        const passing = stall ? Math.max(0, chunk.length - stall.lastBytes) : chunk.length;
        if (passing > 0) yield chunk.subarray(0, passing);
        if (!stall) continue;
        await stall.over;
        yield chunk.subarray(passing);
      }
    };

  const server = createServer({ noDelay: true }, (client) => {
    if (!proxy.targetPort) return void client.destroy();
    const target = connect({ host: '127.0.0.1', port: proxy.targetPort, noDelay: true });
    for (const socket of [client, target]) sockets.add(socket.once('close', () => sockets.delete(socket)));
    pipeline(client, relay('requests'), target).catch(() => {});
    pipeline(target, relay('answers'), client).catch(() => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const proxy = {
    port: server.address().port,
    targetPort,
    bytesPerSecond: undefined,
    roundTripMs: 0,
    /** The same URL, through the proxy. */
    inFrontOf: (url) => Object.assign(new URL(url), { host: `127.0.0.1:${proxy.port}` }).href,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
    /** Holds back `requests` or `answers`, or only the last bytes of each. Returns a function that lets them go. */
    stall(direction, lastBytes = Infinity) {
      let release;
      stalls[direction] = { lastBytes, over: new Promise((resolve) => (release = resolve)) };
      return () => {
        delete stalls[direction];
        release();
      };
    },
    stop() {
      server.close();
      proxy.cut();
    },
  };
  return proxy;
}
