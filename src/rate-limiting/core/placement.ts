import { randomUUID } from 'node:crypto';
import { MemoryStore } from './memory-store.js';
import { badOption, optionalName } from './option-checks.js';
import type { Store } from './store.js';

export interface PlacementOptions {
  /** Default: a `MemoryStore` of its own. */
  store?: Store;
  /** Limiters of one name on one store share their limit. Required with a shared store. */
  name?: string;
}

export function toStore(store: Store | undefined): Store {
  if (typeof store?.update === 'function') return store;
  throw badOption('store', 'a MemoryStore, a RedisStore or a PostgresStore', store);
}

export function toPlacement({
  store = new MemoryStore(),
  name,
}: PlacementOptions): Required<PlacementOptions> {
  if (toStore(store).shared && name === undefined) {
    throw new RangeError('name is required with a shared store: it is how instances find their common limit');
  }
  return { store, name: optionalName(name) ?? randomUUID() };
}
