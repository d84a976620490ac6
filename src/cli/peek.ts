import { LIMITS } from '../protocol/limits.js';
import type { JsonBody, MessageInfo, MessageStatus, Page } from '../protocol/messages.js';
import { subscriptionPath } from '../sdk/admin-calls.js';
import { toJsonBody, withBytes } from '../sdk/bodies.js';
import { type CommonFlags, connectTransport } from './connection.js';
import { messageLines, writeToReader } from './message-output.js';
import { fieldTable, inertBytes, note, print } from './output.js';

export interface PeekFlags extends CommonFlags {
  max?: number;
  all?: boolean;
  dead?: boolean;
  search?: string;
}

export const PEEKED_BY_DEFAULT = 10;
const WITHHELD = "The viewer key sees no bodies or tags. Use the admin key or the client's own";

/** Prints stored messages as `pull` would, and leaves them as they are. */
export async function peek(client: string, messageType: string, flags: PeekFlags): Promise<void> {
  const bus = connectTransport(flags);
  const path = subscriptionPath({ client, messageType }, flags.dead ? 'dead-letters' : 'messages');
  const { max = flags.all ? Infinity : PEEKED_BY_DEFAULT, search } = flags;
  let shown = 0;
  let after: string | null | undefined;
  while (after !== null && shown < max) {
    const query = { limit: Math.min(max - shown, LIMITS.pageSize), after, search };
    const { messages, next } = await bus.send<Page<'messages', MessageInfo & JsonBody>>({
      method: 'GET',
      path,
      query,
    });
    if (shown === 0 && messages.some(isWithheld)) note(WITHHELD);
    try {
      await writeToReader(messageLines(messages.map(withBytes), flags));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EPIPE') return;
      throw error;
    }
    shown += messages.length;
    after = next;
  }
  if (shown === 0)
    note(`No ${flags.dead ? 'dead letter' : 'message'} ${search ? 'has that text' : 'is stored'}`);
  else if (after !== null && flags.max === undefined) note('There may be more: add --all');
}

export async function showMessage(
  client: string,
  messageType: string,
  id: string,
  flags: CommonFlags,
): Promise<void> {
  const path = subscriptionPath({ client, messageType }, 'messages', id);
  const message = await connectTransport(flags).send<MessageInfo & MessageStatus & JsonBody>({
    method: 'GET',
    path,
  });
  if (isWithheld(message)) note(WITHHELD);
  const { body, ...details } = withBytes(message);
  print(flags, { ...details, ...toJsonBody(body) }, `${fieldTable(details)}\n\n${inertBytes(body)}`);
}

/** `WeirClient` gives such a message an empty body, which could not be told from one that was sent empty. */
function isWithheld({ body, bodyBase64 }: JsonBody): boolean {
  return body === undefined && bodyBase64 === undefined;
}
