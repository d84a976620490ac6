import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { Problem } from '../protocol/problems.js';

const KNOWN: Record<string, Pick<Problem, 'status' | 'code' | 'detail'>> = {
  HPE_INVALID_URL: {
    status: 400,
    code: 'invalid_request',
    detail: 'The URL must be percent-encoded: it has a space or a character outside ASCII',
  },
  HPE_HEADER_OVERFLOW: { status: 431, code: 'too_large', detail: 'The URL and the headers are too large' },
  ERR_HTTP_REQUEST_TIMEOUT: {
    status: 408,
    code: 'invalid_request',
    detail: 'The request took too long to arrive',
  },
};

/** For what Node's HTTP parser refuses before any route sees it. */
export function refuseMalformed(error: Error & { code?: string }, socket: Socket): void {
  const known = KNOWN[error.code ?? ''] ?? {
    status: 400,
    code: 'invalid_request',
    detail: `The request is not valid HTTP. ${error.message}`,
  };
  const title = STATUS_CODES[known.status];
  const body = JSON.stringify({ title, ...known });
  const head = `HTTP/1.1 ${known.status} ${title}\r\nContent-Type: application/problem+json\r\nContent-Length: ${Buffer.byteLength(body)}`;
  if (socket.writable) socket.write(`${head}\r\nConnection: close\r\n\r\n${body}`);
  socket.destroy();
}
