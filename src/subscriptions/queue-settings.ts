import { setTimeout as sleep } from 'node:timers/promises';
import type { EntityManager } from 'typeorm';
import { WeirException } from '../common/weir.exception.js';
import type { SubscriptionRef } from '../protocol/settings.js';
import type { SelectorConflict } from '../queue/lifecycle.js';
import type { Subscription } from './subscription.entity.js';

const SWEEP_PATIENCE_MS = 15_000;
const SWEEP_POLL_MS = 250;

const CONFLICTS: Record<Exclude<SelectorConflict, 'unswept'>, string> = {
  orderBy: 'orderBy cannot change while stored messages have a value for it',
  groups: 'groups.by cannot change while stored messages are in named groups',
  'groups-over-order': 'groups cannot be added or changed while stored messages have an orderKey',
};

class UnsweptQueue extends WeirException {}

/** Takes both of the queue's locks until the transaction ends. Resolves to its id, or null if there is none. */
export async function lockSettings(
  manager: EntityManager,
  { client, messageType }: SubscriptionRef,
): Promise<number | null> {
  const [{ id }] = await manager.query<[{ id: number | null }]>('select weir.open_settings($1, $2) as id', [
    client,
    messageType,
  ]);
  return id;
}

/** Fits the queue to settings that have just been saved, under both locks. `resume` lifts a hold on the subscription. */
export async function fitQueue(manager: EntityManager, before: Subscription, resume: boolean): Promise<void> {
  const [{ conflict }] = await manager.query<[{ conflict: SelectorConflict | null }]>(
    'select weir.settings_changed($1, $2, $3) as conflict',
    [before.id, JSON.stringify(before), resume],
  );
  if (conflict === 'unswept')
    throw new UnsweptQueue(
      'conflict',
      'The queue has too many empty groups or new delayed messages for this change yet. Try again shortly',
    );
  if (conflict) throw new WeirException('conflict', `${CONFLICTS[conflict]}. Drain or purge the queue first`);
}

/** Repeats a transaction that calls `fitQueue` until the sweeper has left it little to do. No lock is held meanwhile. */
export async function onceSwept<Result>(transact: () => Promise<Result>): Promise<Result> {
  for (const giveUpAt = performance.now() + SWEEP_PATIENCE_MS; ; await sleep(SWEEP_POLL_MS)) {
    try {
      return await transact();
    } catch (error) {
      if (!(error instanceof UnsweptQueue) || performance.now() > giveUpAt) throw error;
    }
  }
}
