import { describeError } from '../errors/describe-error.js';
import { invalid, WeirException } from '../errors/weir.exception.js';
import { quote } from '../input/fields.js';

const JSON_TYPE = /^application\/([\w.-]+\+)?json\s*(;|$)/i;
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** No body at all is an empty object. */
export function parseJsonBody(bytes: Buffer, contentType: string | undefined): unknown {
  if (bytes.length === 0) return {};
  if (contentType !== undefined && !JSON_TYPE.test(contentType)) {
    throw new WeirException(
      'unsupported_media_type',
      `Content-Type must be application/json, not ${quote(contentType)}`,
    );
  }
  try {
    return JSON.parse(utf8.decode(bytes));
  } catch (error) {
    throw invalid(`The body is not valid JSON: ${describeError(error)}`);
  }
}
