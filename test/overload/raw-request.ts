import { connect } from 'node:net';
import { ADMIN_KEY } from '../support/api.ts';

/**
 * A request whose body the test writes to `socket` itself. `status` resolves with the answer's first bytes, after
 * which nothing more is read; or with 0 if the connection closes first. Without a `length` the body is chunked.
 */
export function rawRequest(url, path, { method = 'POST', key = ADMIN_KEY, length, body } = {}) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
  const size = length ?? body?.length;
  const framing = size === undefined ? 'transfer-encoding: chunked' : `content-length: ${size}`;
  socket.write(
    `${method} ${path} HTTP/1.1\r\nhost: weir\r\nauthorization: Bearer ${key}\r\n${framing}\r\n\r\n`,
  );
  if (body) socket.write(body);
  const closed = new Promise((resolve) => socket.once('close', resolve));
  const status = new Promise((resolve) => {
    socket.once('data', (bytes) => {
      socket.pause();
      resolve(Number(bytes.toString('latin1', 9, 12)));
    });
    void closed.then(() => resolve(0));
  });
  return { socket, status, closed };
}

export const chunk = (bytes) =>
  Buffer.concat([Buffer.from(`${bytes.length.toString(16)}\r\n`), bytes, Buffer.from('\r\n')]);
