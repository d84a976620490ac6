import { activeTraceparent } from '../common/tracing.js';
import type { JsonBody, PublishOptions, PublishResult } from '../protocol/messages.js';
import { type Content, encodeBody, toJsonBody } from './bodies.js';
import { WeirError } from './errors.js';
import type { Terms } from './retrier.js';
import { type BusRequest, escapeSegment } from './transport.js';

export interface SendOptions {
  signal?: AbortSignal;
  /** Default: the client's. */
  deadlineMs?: number;
}

export type BatchItem = PublishOptions & JsonBody;

/** About what a message's key, content type and field names take in JSON. */
const ITEM_BYTES = 150;
const PRINTABLE_ASCII = /^[ -~]*$/;
const HEADER_TEXT = /^[\t -~\x80-\xff]*$/;

/** One call of `publish`, from its first attempt to its last. It copies what the caller may change meanwhile. */
export class Publication implements Terms {
  readonly effect = 'repeatable';
  readonly signal: AbortSignal | undefined;
  readonly deadlineMs: number | undefined;
  readonly hasOwnKey: boolean;
  /** The caller's idempotency key, or the one made up for the first request. */
  key: string | undefined;
  outcomeUnknown = false;

  private readonly content: Content;
  private readonly contentType: string;
  private readonly traceparent: string | undefined;
  private readonly options: PublishOptions;

  constructor(
    readonly messageType: string,
    body: unknown,
    {
      signal,
      deadlineMs,
      idempotencyKey,
      contentType,
      traceparent,
      ...options
    }: PublishOptions & SendOptions,
  ) {
    const encoded = encodeBody(body);
    escapeSegment(messageType);
    this.signal = signal;
    this.deadlineMs = deadlineMs;
    this.key = idempotencyKey ?? undefined;
    this.hasOwnKey = this.key !== undefined;
    this.content = encoded.content;
    // A header loses its outer spaces, and a retry must be the same message whether or not it is merged.
    this.contentType = checkHeader('contentType', contentType)?.trim() ?? encoded.contentType;
    this.traceparent = checkHeader('traceparent', traceparent) ?? activeTraceparent();
    this.options = options;
    options.tags &&= { ...options.tags };
    // The bus would say so too, but no header can carry such a key.
    if (this.key !== undefined && !PRINTABLE_ASCII.test(this.key))
      throw new WeirError('invalid_request', 'idempotencyKey must be printable ASCII');
  }

  /** Roughly what it adds to a merged request. */
  get size(): number {
    const { tags } = this.options;
    return (
      Buffer.byteLength(this.content) +
      ITEM_BYTES +
      (tags ? Buffer.byteLength(Object.entries(tags).join()) : 0)
    );
  }

  asBatchItem(): BatchItem {
    const item: BatchItem = toJsonBody(this.content);
    item.contentType = this.contentType;
    item.idempotencyKey = this.key;
    item.traceparent = this.traceparent;
    return { ...this.options, ...item };
  }

  asRequest(): BusRequest {
    const { tags, ...query } = this.options;
    const tagQuery = Object.entries(tags ?? {}).map(([name, value]) => [`tag.${name}`, value] as const);
    return {
      method: 'POST',
      path: ['messages', this.messageType],
      query: { ...query, ...Object.fromEntries(tagQuery) },
      headers: {
        'content-type': this.contentType,
        // Quoted, so that spaces and quotes at either end stay part of the key.
        'idempotency-key': JSON.stringify(this.key),
        ...(this.traceparent && { traceparent: this.traceparent }),
      },
      bytes: typeof this.content === 'string' ? Buffer.from(this.content) : this.content,
    };
  }
}

/** One attempt at a publication. */
export interface Sending {
  readonly publication: Publication;
  /** Undefined once the caller has stopped waiting for this attempt. */
  end: ((outcome: PublishResult | WeirError) => void) | undefined;
  /** Set while a request carries it. */
  onGivenUp: (() => void) | undefined;
}

export function checkHeader(option: string, value: string | undefined): string | undefined {
  if (value === undefined || value === null || HEADER_TEXT.test(value)) return value ?? undefined;
  throw new WeirError('invalid_request', `${option} must be text that an HTTP header can carry`);
}
