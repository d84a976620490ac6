import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { WeirError } from '../sdk/errors.js';
import { Publisher } from '../sdk/publisher.js';
import { Transport, type WeirClientOptions } from '../sdk/transport.js';
import { undiciWire } from '../sdk/undici-wire.js';
import { WeirClient } from '../sdk/weir-client.js';
import { describeError } from '../common/describe-error.js';
import type { Page, PageOptions } from '../protocol/messages.js';
import { LIMITS } from '../protocol/limits.js';
import { adminKeyFile } from '../server/admin-key.js';
import { readEnvironment } from '../server/env-file.js';
import { InputError } from './failure.js';
import type { OutputFlags } from './output.js';

export interface CommonFlags extends OutputFlags {
  url?: string;
  key?: string;
}

const LOOPBACK_HOST = /^(localhost|\[::1\]|127(\.\d+){3})$/;

/** Without a URL or a key, those of the `weir serve` that the same settings would start. */
export function findBus(flags: CommonFlags, environment: NodeJS.ProcessEnv): { url: string; key: string } {
  const read = (name: string): string | undefined => environment[name]?.trim() || undefined;
  const url = flags.url ?? read('WEIR_URL') ?? `http://${hostToCall(read('HOST'))}:${read('PORT') ?? 3000}`;
  const key = flags.key ?? read('WEIR_KEY') ?? read('WEIR_ADMIN_KEY');
  if (key !== undefined) return { url, key };

  // Nobody chose this key for this URL, so it does not leave the machine.
  if (!LOOPBACK_HOST.test(URL.parse(url)?.hostname ?? '')) {
    throw new InputError(
      'Give a key with --key or WEIR_KEY. The one in the data folder is sent only to loopback URLs',
    );
  }
  const file = adminKeyFile(read('WEIR_DATA_DIR') ?? './data');
  if (existsSync(file)) return { url, key: readFileSync(file, 'utf8').trim() };
  throw new InputError(
    `Give a key with --key or WEIR_KEY, or run this where \`weir serve\` runs: there is no ${file}`,
  );
}

function hostToCall(listeningOn = '0.0.0.0'): string {
  const host = { '0.0.0.0': '127.0.0.1', '::': '::1' }[listeningOn] ?? listeningOn;
  return isIPv6(host) ? `[${host}]` : host;
}

/** By default it does not retry: someone at a prompt wants to hear at once that the bus is down. */
export function connect(flags: CommonFlags, options: Partial<WeirClientOptions> = {}): WeirClient {
  return withBus(flags, (bus) => new WeirClient({ ...bus, ...options }));
}

/** For a command that makes up idempotency keys itself. It does not retry. */
export function connectPublisher(flags: CommonFlags): Publisher {
  return withBus(flags, (bus) => new Publisher(new Transport(bus, undiciWire), true));
}

/** For a command that needs an answer as the bus sent it. It does not retry. */
export function connectTransport(flags: CommonFlags): Transport {
  return withBus(flags, (bus) => new Transport(bus, undiciWire));
}

function withBus<Client>(flags: CommonFlags, create: (bus: WeirClientOptions) => Client): Client {
  const bus = findBus(flags, readEnvironment());
  try {
    return create({ ...bus, maxAttempts: 1 });
  } catch (error) {
    throw new InputError(`The ${describeError(error)}`);
  }
}

export async function allPages<Name extends string, Item>(
  name: Name,
  read: (options: PageOptions) => Promise<Page<Name, Item>>,
): Promise<Item[]> {
  const items: Item[] = [];
  for (let after: string | null | undefined; after !== null;) {
    const page = await read({ limit: LIMITS.pageSize, after });
    items.push(...page[name]);
    after = page.next;
  }
  return items;
}

export function unlessNotFound<Result>(call: Promise<Result>): Promise<Result | undefined> {
  return call.catch((error: unknown) => {
    if (error instanceof WeirError && error.code === 'not_found') return undefined;
    throw error;
  });
}
