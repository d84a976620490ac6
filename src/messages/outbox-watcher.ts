import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { BusEvents } from '../common/bus-events.js';
import { Chore } from '../database/chore.js';
import { Database } from '../database/database.js';
import { WakeUps } from '../database/wake-ups.js';
import type { OutboxStanding } from '../queue/inflow/admit.js';
import type { WriteOutcome } from '../queue/inflow/publish-call.js';

/** How often to look, by how long ago a transaction last published here, or was being admitted. Most end within moments. */
const PAUSES = [
  { untilMs: 100, pauseMs: 5 },
  { untilMs: 30_000, pauseMs: 20 },
];
const SLOW_PAUSE_MS = 250;
/** How often to look for transactions that published elsewhere, since their instance may have died. */
const SEARCH_MS = 1000;
/** A statement holds a lock for each. */
const TYPES_AT_ONCE = 64;

interface Watched {
  admissions: number | undefined;
  replaces: boolean;
  since: number;
  /** The tickets of publishes that failed, whose room and keys are yet to be freed. */
  abandoned: string[];
}

/**
 * Admits transactions' messages as soon as they commit, and wakes their receivers. It polls, because a NOTIFY in
 * the callers' transactions would make those commit one at a time.
 */
@Injectable()
export class OutboxWatcher implements OnModuleInit, OnApplicationShutdown {
  private readonly watched = new Map<string, Watched>();
  private readonly chore = new Chore(
    () => (this.pauseMs = this.nextPauseMs()),
    () => this.look(),
  );
  private pauseMs = 0;
  private activeAt = -Infinity;
  private searchedAt = -Infinity;

  constructor(
    private readonly database: Database,
    private readonly wakeUps: WakeUps,
    private readonly events: BusEvents,
  ) {}

  onModuleInit(): void {
    this.chore.start();
  }

  onApplicationShutdown(): Promise<void> {
    return this.chore.stop();
  }

  /** Call it after a write with tickets. */
  watch(messageType: string, { admissions, replaces }: WriteOutcome): void {
    this.entryOf(messageType, admissions).replaces ||= replaces;
    this.lookSoon(messageType);
  }

  /** Call it once the write of a publish that has failed is over, in whatever way. */
  abandon(messageType: string, ticketId: string): void {
    this.entryOf(messageType).abandoned.push(ticketId);
    this.lookSoon(messageType);
  }

  private entryOf(messageType: string, admissions?: number): Watched {
    const watched = this.watched.get(messageType) ?? { admissions, replaces: false, since: 0, abandoned: [] };
    this.watched.set(messageType, watched);
    return watched;
  }

  private lookSoon(messageType: string): void {
    this.entryOf(messageType).since = this.activeAt = performance.now();
    if (this.pauseMs <= this.nextPauseMs()) return;
    this.pauseMs = 0;
    this.chore.hurry();
  }

  private nextPauseMs(): number {
    if (this.watched.size === 0) return SEARCH_MS;
    const ageMs = performance.now() - this.activeAt;
    return PAUSES.find(({ untilMs }) => ageMs < untilMs)?.pauseMs ?? SLOW_PAUSE_MS;
  }

  private async look(): Promise<void> {
    if (this.watched.size === 0 || performance.now() - this.searchedAt >= SEARCH_MS) {
      this.searchedAt = performance.now();
      for (const type of await this.database.call<string[]>('types_in_outbox')) this.entryOf(type);
    }
    const types = [...this.watched.keys()];
    while (types.length > 0) await this.admit(types.splice(0, TYPES_AT_ONCE));
  }

  private async admit(types: string[]): Promise<void> {
    const askedAt = performance.now();
    const abandoned = new Map(types.map((type) => [type, [...this.entryOf(type).abandoned]]));
    const rows = await this.database.query<{ type: string; standing: OutboxStanding | null }>(
      `select type, weir.admit(type, 0, nullif(abandoned::uuid[], '{}')) as standing
       from unnest($1::text[], $2::text[]) given(type, abandoned)`,
      [types, [...abandoned.values()].map((tickets) => `{${tickets.join()}}`)],
    );
    for (const { type, standing } of rows) {
      if (!standing) continue;
      const watched = this.entryOf(type);
      watched.abandoned.splice(0, abandoned.get(type)?.length);
      if (!standing.finished) this.activeAt = performance.now();
      if (standing.admissions !== watched.admissions) {
        this.wakeUps.send(type);
        if (watched.replaces) this.events.emit('mayReplace');
      }
      watched.admissions = standing.admissions;
      if (!standing.open && watched.since < askedAt) this.watched.delete(type);
    }
  }
}
