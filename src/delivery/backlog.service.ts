import { Injectable } from '@nestjs/common';
import { Database } from '../database/database.js';
import { WakeUps } from '../database/wake-ups.js';
import { invalid, WeirException } from '../common/weir.exception.js';
import { check } from '../input/declaration.js';
import { checkObject, isUuid, quote } from '../input/fields.js';
import { cursorOf, Paging } from '../input/paging.js';
import { messageIds, SearchOptions } from '../protocol/declarations/backlog.js';
import { LIMITS } from '../protocol/limits.js';
import type {
  DeadLetterInfo,
  MessageStatus,
  Page,
  PurgeRequest,
  RedriveRequest,
} from '../protocol/messages.js';
import { admitCommitted } from '../queue/inflow/admit.js';
import type { FoundRow } from '../queue/lookup.js';
import { messageReader, SELECTORS, type Selectors, type StoredMessage } from '../queue/stored-message.js';
import { searchArguments } from '../queue/text-search.js';
import type { SubscriptionRef } from '../protocol/settings.js';
import { checkRef, noSuchSubscription, pathOf } from '../subscriptions/subscription-ref.js';
import { AnswerBudget } from './answer-budget.js';
import type { ClearAction, ClearOutcome } from '../queue/outflow/clear.js';

export type FoundMessage = StoredMessage & MessageStatus;

type Found = FoundRow & { selectors: Selectors };

/** Looks at, redrives and purges what a subscription has stored. */
@Injectable()
export class BacklogService {
  constructor(
    private readonly database: Database,
    private readonly wakeUps: WakeUps,
    private readonly answers: AnswerBudget,
  ) {}

  /** All but dead letters, by priority and then by age; those published with a delay come last. Leases nothing. */
  messages(ref: SubscriptionRef, options: SearchOptions = {}): Promise<Page<'messages', FoundMessage>> {
    return this.peek('peek_messages', ref, options, (message) => message);
  }

  deadLetters(
    ref: SubscriptionRef,
    options: SearchOptions = {},
  ): Promise<Page<'messages', FoundMessage & DeadLetterInfo>> {
    return this.peek('peek_dead_letters', ref, options, (message, row) => ({
      ...message,
      reason: message.lastError ?? '',
      diedAt: new Date(Number(row.died_at)).toISOString(),
    }));
  }

  /** A stored, dead or retained message. */
  async message(given: SubscriptionRef, id: string): Promise<FoundMessage> {
    const ref = checkRef(given);
    const [row] = await this.find(ref, LIMITS.messageBytes, 'find_message(sub, $3)', [
      isUuid(id) ? id : null,
    ]);
    if (!row?.id)
      throw new WeirException(
        'not_found',
        `The subscription ${quote(pathOf(ref))} has no message ${quote(String(id))}`,
      );
    return withStatus(messageReader(ref.messageType, row.selectors)(row), row);
  }

  /** Dead letters become deliverable again, from attempt 1. */
  async redrive(ref: SubscriptionRef, request: RedriveRequest): Promise<{ moved: number }> {
    const { ids, all } = checkObject('', request, ['ids', 'all']);
    if (ids === undefined ? all !== true : all !== undefined) throw invalid('Send either ids, or all: true');
    return { moved: await this.clear(checkRef(ref), 'redrive', ids) };
  }

  /** Spares messages in flight, and those published after it began. */
  async purge(ref: SubscriptionRef, request: PurgeRequest): Promise<{ purged: number }> {
    const { what, ids } = checkObject('', request, ['what', 'ids']);
    if (what !== 'messages' && what !== 'dead-letters')
      throw invalid('what must be "messages" or "dead-letters"');
    return { purged: await this.clear(checkRef(ref), `purge-${what}`, ids) };
  }

  private async peek<Message>(
    routine: string,
    given: SubscriptionRef,
    options: SearchOptions,
    describe: (message: FoundMessage, row: FoundRow) => Message,
  ): Promise<Page<'messages', Message>> {
    const ref = checkRef(given);
    const { search } = check(SearchOptions, options);
    const paging = new Paging(options, /^\d{15,16}$/);
    const rows = await this.find(ref, LIMITS.batchBytes, `${routine}(sub, $3, $4, $5, $6, $7, $8)`, [
      paging.after ?? 0,
      paging.limit,
      ...searchArguments(search),
    ]);
    const last = rows.at(-1) as Found;
    const read = messageReader(ref.messageType, last.selectors);
    return {
      messages: rows.filter(({ id }) => id !== null).map((row) => describe(withStatus(read(row), row), row)),
      next: last.id === null && last.position !== null ? cursorOf(String(last.position)) : null,
    };
  }

  /** Returns at least one row, which is all nulls if `call` found nothing. */
  private async find(
    ref: SubscriptionRef,
    maxBytes: number,
    call: string,
    values: unknown[],
  ): Promise<Found[]> {
    await admitCommitted(this.database, ref.messageType);
    const rows = await this.answers.admit(ref.client, maxBytes, () =>
      this.database.query<Found>(
        `select m.*, ${SELECTORS} as selectors from weir.subscription sub left join weir.${call} m on true
         where sub.client = $1 and sub."messageType" = $2`,
        [ref.client, ref.messageType, ...values],
      ),
    );
    if (rows.length === 0) throw noSuchSubscription(ref);
    return rows;
  }

  /** A page at a time, so that deliveries go on in between. */
  private async clear(ref: SubscriptionRef, action: ClearAction, ids: unknown): Promise<number> {
    const chosen = ids === undefined ? null : (messageIds.read?.('ids', ids) as string[]);
    await admitCommitted(this.database, ref.messageType);
    let total = 0;
    let page: ClearOutcome | null | undefined;
    do {
      page = await this.database.call<ClearOutcome | null>(
        'clear_page',
        ref.client,
        ref.messageType,
        action,
        chosen,
        page?.next ?? 0,
        page?.through,
      );
      if (!page) throw noSuchSubscription(ref);
      if (page.count > 0) this.wakeUps.send(pathOf(ref));
      total += page.count;
    } while (page.next !== null && total !== chosen?.length);
    return total;
  }
}

function withStatus(message: StoredMessage, { state, attempts, last_error }: FoundRow): FoundMessage {
  return { ...message, state, attempts, lastError: last_error };
}
