import { isAnyArrayBuffer } from 'node:util/types';
import { describeError } from '../common/describe-error.js';
import { timeOrderedId } from '../common/time-ordered-id.js';
import { activeTraceparent } from '../common/tracing.js';
import { invalid, WeirException } from '../common/weir.exception.js';
import { checkObject, optionalInteger, quote } from '../input/fields.js';
import { LIMITS } from '../protocol/limits.js';
import type { PublishOptions, Tags } from '../protocol/messages.js';
import type { NewMessage } from '../queue/inflow/publish-call.js';
import { laneOf } from '../queue/lanes.js';
import type { Envelope } from '../queue/stored-message.js';
import { encodeBody } from '../sdk/bodies.js';
import { fingerprintOf, storedKey } from './idempotency-keys.js';

export const PUBLISH_OPTIONS = [
  'contentType',
  'priority',
  'delayMs',
  'tags',
  'idempotencyKey',
  'traceparent',
  'ifNoSubscribers',
] as const;

export interface MessageInput extends PublishOptions {
  /** Bytes are sent as they are, a string as UTF-8, and anything else as JSON. */
  body: unknown;
}

const BYTES_TYPE = 'application/octet-stream';
const JSON_TYPE = 'application/json';
// What an HTTP header can carry, since a webhook sends it as one.
const HEADER_TEXT = /^[\t\x20-\x7e\x80-\xff]+$/;
const TRACEPARENT = /^(?!ff)[\da-f]{2}-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}(?=$|[-,])/;

/** What the messages of one call have unless they say otherwise. */
export interface SharedOptions {
  optional: boolean;
  traceparent: string | undefined;
}

/** An empty `traceparent` keeps the active span's from being used. */
export function sharedOptionsOf({ ifNoSubscribers, traceparent }: PublishOptions): SharedOptions {
  return {
    optional: isOptional('', ifNoSubscribers) ?? false,
    traceparent: traceparent === '' ? undefined : (traceparentIn('', traceparent) ?? activeTraceparent()),
  };
}

function isOptional(prefix: string, value: unknown): boolean | undefined {
  if (value === undefined) return undefined;
  if (value !== 'ignore' && value !== 'refuse')
    throw invalid(`${prefix}ifNoSubscribers must be "refuse" or "ignore"`);
  return value === 'ignore';
}

/** A malformed trace context is ignored, as W3C Trace Context asks: it is never worth refusing a message. */
function traceparentIn(prefix: string, value: unknown): string | undefined {
  if (value === undefined) return undefined;
  if (typeof value !== 'string') throw invalid(`${prefix}traceparent must be a string`);
  return TRACEPARENT.exec(value)?.[0];
}

/** `prefix` places the message in a batch, as in `messages[3].`. */
export function checkMessage(
  messageType: string,
  sender: string,
  input: MessageInput,
  shared: SharedOptions,
  prefix = '',
): NewMessage {
  const json = jsonOf(prefix, input.body);
  const body = checkBody(prefix, json ?? input.body);
  const priority = optionalInteger(`${prefix}priority`, input.priority, 0, LIMITS.priority) ?? 0;
  const delayMs = optionalInteger(`${prefix}delayMs`, input.delayMs, 0, LIMITS.delayMs) ?? 0;
  const { idempotencyKey } = input;
  const envelope = envelopeOf(sender, input, json === undefined ? BYTES_TYPE : JSON_TYPE, prefix);
  const traceparent = traceparentIn(prefix, input.traceparent) ?? shared.traceparent;
  const message: NewMessage = {
    id: timeOrderedId(),
    lane: laneOf(priority, delayMs > 0),
    delayMs,
    optional: isOptional(prefix, input.ifNoSubscribers) ?? shared.optional,
    envelope: traceparent ? withTraceparent(envelope, traceparent) : envelope,
    body,
    key: null,
    fingerprint: null,
    run: null,
    numberInRun: 0,
  };
  if (idempotencyKey === undefined) return message;

  if (
    !isText(idempotencyKey) ||
    idempotencyKey.length < 1 ||
    idempotencyKey.length > LIMITS.idempotencyKeyLength
  ) {
    throw invalid(
      `${prefix}idempotencyKey must be a string of 1 to ${LIMITS.idempotencyKeyLength} characters`,
    );
  }
  ({
    key: message.key,
    run: message.run,
    numberInRun: message.numberInRun,
  } = storedKey(sender, idempotencyKey));
  message.fingerprint = fingerprintOf(`${messageType}/${priority}/${delayMs}/`, envelope, body);
  return message;
}

/** It is added after the fingerprint's envelope is made, because a retry may belong to another trace. */
function withTraceparent(envelope: Buffer, traceparent: string): Buffer {
  return Buffer.concat([envelope.subarray(0, -1), Buffer.from(`,"traceparent":"${traceparent}"}`)]);
}

let latestUntagged: { sender: string; contentType: string; envelope: Buffer } | undefined;

/** A message nearly always has the envelope of the one before it, so that is kept. */
function envelopeOf(sender: string, input: MessageInput, defaultType: string, prefix: string): Buffer {
  const { contentType = defaultType } = input;
  const tags = input.tags === undefined ? undefined : checkTags(`${prefix}tags`, input.tags);
  if (!tags && latestUntagged?.sender === sender && latestUntagged.contentType === contentType)
    return latestUntagged.envelope;
  if (
    typeof contentType !== 'string' ||
    contentType.length > LIMITS.contentTypeLength ||
    !HEADER_TEXT.test(contentType)
  ) {
    throw invalid(
      `${prefix}contentType must be a header value of 1 to ${LIMITS.contentTypeLength} characters`,
    );
  }
  const envelope = Buffer.from(JSON.stringify({ sender, contentType, tags } satisfies Envelope));
  if (!tags) latestUntagged = { sender, contentType, envelope };
  return envelope;
}

/** Half of a surrogate pair has no UTF-8 form, and would be replaced without a word. */
function isText(value: unknown): value is string {
  return typeof value === 'string' && value.isWellFormed();
}

/** Undefined for text and for bytes. */
function jsonOf(prefix: string, body: unknown): string | undefined {
  if (typeof body === 'string' || ArrayBuffer.isView(body) || isAnyArrayBuffer(body)) return undefined;
  try {
    return encodeBody(body).content as string;
  } catch (error) {
    throw invalid(`${prefix}body cannot be sent. ${describeError(error)}`);
  }
}

function checkBody(prefix: string, value: unknown): Uint8Array {
  const body = isText(value) ? Buffer.from(value) : isAnyArrayBuffer(value) ? Buffer.from(value) : value;
  if (!ArrayBuffer.isView(body)) throw invalid(`${prefix}body must be well-formed text`);
  if (body.byteLength > LIMITS.messageBytes) {
    throw new WeirException('too_large', `${prefix}body is larger than ${LIMITS.messageBytes} bytes`);
  }
  return Buffer.isBuffer(body) ? body : Buffer.from(body.buffer, body.byteOffset, body.byteLength);
}

/** Sorted by name, so that their order does not make a repeat a different message. */
function checkTags(field: string, value: unknown): Tags | undefined {
  const tags = Object.entries(checkObject(field, value));
  if (tags.length > LIMITS.tags) throw invalid(`${field} must be at most ${LIMITS.tags}`);
  let bytes = 0;
  for (const [name, text] of tags) {
    if (name === '' || !isText(name)) throw invalid(`${field} must each have a name`);
    if (!isText(text)) throw invalid(`${field}: the value of ${quote(name)} must be a string`);
    bytes += Buffer.byteLength(name) + Buffer.byteLength(text);
  }
  if (bytes > LIMITS.tagBytes) throw invalid(`${field} must together be at most ${LIMITS.tagBytes} bytes`);
  return tags.length === 0
    ? undefined
    : (Object.fromEntries(tags.sort(([a], [b]) => (a < b ? -1 : 1))) as Tags);
}
