import type { Format } from './store.js';

export type Entry = readonly [id: string, cost: number, expiresAt: number];

/** One semaphore. */
export interface Slots {
  holders: readonly Entry[];
  /** One for each process with callers waiting, oldest first. Slots are kept free for those ahead. */
  tickets: readonly Entry[];
}

export const slotsFormat: Format<Slots> = {
  encode: (slots) => JSON.stringify(slots),
  decode: (text) => JSON.parse(text) as Slots,
  expiresAt: ({ holders, tickets }) =>
    [...holders, ...tickets].reduce((last, [, , end]) => Math.max(last, end), 0),
};

export function liveSlots(slots: Slots | undefined, now: number): Slots {
  const live = (entries: readonly Entry[] = []) => entries.filter(([, , expiresAt]) => expiresAt > now);
  return { holders: live(slots?.holders), tickets: live(slots?.tickets) };
}

export function without(entries: readonly Entry[], id: string): Entry[] {
  return entries.filter(([entryId]) => entryId !== id);
}

export function totalCost(entries: readonly Entry[]): number {
  return entries.reduce((total, [, cost]) => total + cost, 0);
}

export function unlessEmpty(slots: Slots): Slots | undefined {
  return slots.holders.length + slots.tickets.length > 0 ? slots : undefined;
}
