import { isUtf8 } from 'node:buffer';
import { LIMITS } from '../../protocol/limits.js';
import { InputError } from '../failure.js';

export interface Line {
  /** From 1, counting blank lines, as an editor does. */
  number: number;
  body: Buffer;
}

export interface LineOptions {
  fromLine: number;
  /** They will be labelled as UTF-8. */
  mustBeUtf8: boolean;
  /** They will be labelled as JSON. */
  areJson: boolean;
}

const BYTE_ORDER_MARK = Buffer.from('\ufeff');
const [NUL, TAB, LF, CR, SPACE] = [0, 9, 10, 13, 32];
/** An array or an object that goes on in the next line. */
const OPENS_A_DOCUMENT = /^\s*[[{](.*[[{,])?\s*$/s;
const LONGEST_RAW_LINE = BYTE_ORDER_MARK.length + LIMITS.messageBytes + 1;

/** Yields the lines that each chunk completes, and only once all of them have passed their checks. */
export async function* readLines(
  chunks: AsyncIterable<Buffer>,
  options: LineOptions,
): AsyncGenerator<Line[]> {
  let number = 1;
  let rest: Buffer = Buffer.alloc(0);
  let mayOpenDocument = options.areJson && options.fromLine === 1;
  for await (const chunk of chunks) {
    const bytes = Buffer.concat([rest, chunk]);
    const lines: Line[] = [];
    let start = 0;
    for (let end; (end = bytes.indexOf(LF, start)) !== -1; start = end + 1) {
      const line = toLine(number++, bytes.subarray(start, end), options);
      if (line) lines.push(line);
    }
    rest = bytes.subarray(start);
    if (rest.length > LONGEST_RAW_LINE) throw tooLong(number);
    // In UTF-16 the first NUL may be the byte after the first line's end.
    if (number >= options.fromLine && rest.includes(NUL)) throw notLines(number);
    if (mayOpenDocument && lines[0] && OPENS_A_DOCUMENT.test(lines[0].body.toString())) {
      throw new InputError(
        'The input is one JSON document over many lines. Put each message on one line, or send it whole with --file',
      );
    }
    mayOpenDocument &&= lines.length === 0;
    yield lines;
  }
  if (number === 1 && rest.subarray(0, -1).includes(CR)) {
    throw new InputError('The lines end in CR alone. Convert them to LF or CRLF');
  }
  const last = toLine(number, rest, options);
  if (last) yield [last];
}

function toLine(number: number, raw: Buffer, { fromLine, mustBeUtf8 }: LineOptions): Line | undefined {
  if (number < fromLine) return undefined;
  let body = raw.at(-1) === CR ? raw.subarray(0, -1) : raw;
  if (number === 1 && body.indexOf(BYTE_ORDER_MARK) === 0) body = body.subarray(BYTE_ORDER_MARK.length);
  if (body.every((byte) => byte === SPACE || byte === TAB || byte === CR)) return undefined;
  if (body.length > LIMITS.messageBytes) throw tooLong(number);
  if (body.includes(NUL)) throw notLines(number);
  if (mustBeUtf8 && !isUtf8(body)) {
    throw new InputError(
      `Line ${number} is not UTF-8. Convert the input, or give a --content-type to send the bytes as they are`,
    );
  }
  return { number, body };
}

function tooLong(number: number): InputError {
  return new InputError(`Line ${number} is longer than a message may be: ${LIMITS.messageBytes} bytes`);
}

function notLines(number: number): InputError {
  return new InputError(
    `Line ${number} has a NUL byte, so the input is UTF-16 or binary. Convert it to UTF-8, or send it whole with --file`,
  );
}
