import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { Chore } from '../database/chore.js';
import { Database } from '../database/database.js';
import { WakeUps } from '../database/wake-ups.js';
import type { SubscriptionRef } from '../protocol/settings.js';
import { pathOf } from '../subscriptions/subscription-ref.js';

const SWEEP_MS = 1000;
const THOROUGH_SWEEP_MS = 60_000;
const TIDY_MS = 5000;

/** What must happen even when nobody pulls. Every instance does it, and none depends on another. */
@Injectable()
export class Sweeper implements OnModuleInit, OnApplicationShutdown {
  private readonly chores = [
    new Chore(
      () => SWEEP_MS,
      () => this.sweep(false),
    ),
    new Chore(
      () => THOROUGH_SWEEP_MS,
      () => this.sweep(true),
    ),
    new Chore(
      () => TIDY_MS,
      () => this.tidy(),
    ),
  ];

  constructor(
    private readonly database: Database,
    private readonly wakeUps: WakeUps,
  ) {}

  onModuleInit(): void {
    for (const chore of this.chores) chore.start();
  }

  async onApplicationShutdown(): Promise<void> {
    await Promise.all(this.chores.map((chore) => chore.stop()));
  }

  /** Expires leases and notices delayed messages. A thorough sweep also repairs the remembered earliest times. Resolves true if there is more to do. */
  async sweep(thorough: boolean): Promise<boolean> {
    const refs = await this.database.query<SubscriptionRef>(
      'select client, "messageType" from weir.queues_to_sweep($1)',
      [thorough],
    );
    let more = false;
    for (const ref of refs) {
      if (await this.database.call<boolean>('sweep', ref.client, ref.messageType, thorough)) more = true;
      this.wakeUps.send(pathOf(ref));
    }
    return more;
  }

  /** Removes stranded sessions, old idempotency keys and deleted subscriptions' messages. True if there is more to do. */
  async tidy(): Promise<boolean> {
    const [row] = await this.database.query<{ keys: boolean; messages: boolean | null }>(`
      select weir.end_stranded_sessions(), weir.forget_keys() as keys,
        (select weir.discard(subscription) from weir.deleted_subscription limit 1) as messages`);
    return Boolean(row?.keys || row?.messages);
  }
}
