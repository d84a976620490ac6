import { once } from 'node:events';
import { connect } from 'node:net';

const SILENCE_MS = 60_000;
const readBuffer = Buffer.allocUnsafe(256 * 1024);

/** The bytes of a request, to be built once and sent many times. */
export function httpRequest({ method = 'POST', path, key, headers = {}, json }) {
  const body = Buffer.from(json === undefined ? '' : JSON.stringify(json));
  const fields = Object.entries({
    host: '127.0.0.1',
    authorization: `Bearer ${key}`,
    'content-type': 'application/json',
    'content-length': body.length,
    ...headers,
  });
  const head = `${method} ${path} HTTP/1.1\r\n${fields.map((field) => `${field.join(': ')}\r\n`).join('')}\r\n`;
  return Buffer.concat([Buffer.from(head), body]);
}

/**
 * A keep-alive connection to loopback, one request at a time. The load shares its cores with the servers, and a full
 * HTTP client would cost more than some of them do.
 */
export class Connection {
  #socket;
  #call;
  #failure;

  static async open(port) {
    const connection = new Connection(port);
    await once(connection.#socket, 'connect');
    return connection;
  }

  constructor(port) {
    const onread = { buffer: readBuffer, callback: (length) => this.#read(length) };
    this.#socket = connect({ host: '127.0.0.1', port, noDelay: true, onread })
      .setTimeout(SILENCE_MS, () => this.#fail(new Error('The server has gone silent')))
      .on('error', (error) => this.#fail(error))
      .on('close', () => this.#fail(new Error('The connection was closed')));
  }

  /** Resolves to the answer's bytes, as a Latin-1 string. Any status but the expected one is an error. */
  send(request, expected) {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#call = { expected, resolve, reject, text: '', bodyAt: -1, end: Infinity };
      this.#socket.write(request);
    });
  }

  stop() {
    this.#socket.destroy();
  }

  #read(length) {
    const call = this.#call;
    call.text += readBuffer.latin1Slice(0, length);
    if (call.bodyAt < 0) {
      const headEnd = call.text.indexOf('\r\n\r\n');
      if (headEnd < 0) return;
      const declared = /content-length: (\d+)/i.exec(call.text);
      if (!declared) return this.#fail(new Error(`An answer has no length: ${call.text}`));
      call.bodyAt = headEnd + 4;
      call.end = call.bodyAt + Number(declared[1]);
    }
    if (call.text.length < call.end) return;
    const status = Number(call.text.slice(9, 12));
    const body = call.text.slice(call.bodyAt);
    if (status === call.expected) call.resolve(body);
    else call.reject(new Error(`Expected ${call.expected}, got ${status}: ${body}`));
  }

  #fail(error) {
    this.#failure ??= error;
    this.#call?.reject(this.#failure);
  }
}

/** Gives `work` its connections, which take the ports in turn, and closes them afterwards. */
export async function withConnections(ports, count, work) {
  const connections = await Promise.all(
    Array.from({ length: count }, (_, index) => Connection.open(ports[index % ports.length])),
  );
  try {
    return await work(connections);
  } finally {
    for (const connection of connections) connection.stop();
  }
}
