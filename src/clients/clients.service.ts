import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { InjectRepository } from '#nestjs/typeorm';
import { type EntityManager, MoreThan, Repository } from 'typeorm';
import { Database } from '../database/database.js';
import { DATA_SOURCE_NAME } from '../database/schema.js';
import { invalid, WeirException } from '../common/weir.exception.js';
import { ADMIN } from '../http/caller.js';
import { check, checkChange } from '../input/declaration.js';
import { checkName, isUuid, quote } from '../input/fields.js';
import { refuseIfChanged } from '../input/preconditions.js';
import { Paging } from '../input/paging.js';
import type { Page, PageOptions } from '../protocol/messages.js';
import { ClientPatch, ClientPut, type ClientSettings, KeyOptions } from '../protocol/declarations/clients.js';
import type { ClientView, KeyView, NewKey } from '../protocol/settings.js';
import { Authenticator } from './authenticator.js';
import { ClientKey } from './client-key.entity.js';
import { Client } from './client.entity.js';
import { generateKey, hashKey, prefixOf } from './keys.js';

const DEFAULT_CLIENT_SETTINGS: ClientSettings = { canSend: [], rateLimit: null };

@Injectable()
export class ClientsService {
  constructor(
    @InjectRepository(Client, DATA_SOURCE_NAME) private readonly clients: Repository<Client>,
    private readonly database: Database,
    private readonly authenticator: Authenticator,
  ) {}

  /** Makes the client, or replaces its settings. */
  async put(client: string, given: Partial<ClientPut> = {}): Promise<ClientView> {
    const name = checkName('client', client);
    const { ifAbsent, ...settings } = checkChange(ClientPut, given);
    const row = { name, ...DEFAULT_CLIENT_SETTINGS, ...settings };
    return this.change(async (manager) => {
      await refuseReservedName(manager, name);
      await (ifAbsent ? insertNew(manager, row) : manager.upsert(Client, row, ['name']));
      return viewOf(await this.lock(manager, name));
    });
  }

  async patch(client: string, patch: Partial<ClientPatch>): Promise<ClientView> {
    const { ifUnchanged = {}, ...changes } = checkChange(ClientPatch, patch);
    return this.change(async (manager) => {
      const row = await this.lock(manager, client);
      refuseIfChanged(ifUnchanged, viewOf(row));
      return viewOf(await manager.save(Object.assign(row, changes)));
    });
  }

  async get(client: string): Promise<ClientView> {
    const name = checkName('client', client);
    return viewOf((await this.database.watch(this.clients.findOneBy({ name }))) ?? noSuchClient(name));
  }

  async list(options: PageOptions = {}): Promise<Page<'clients', ClientView>> {
    const paging = new Paging(options, /^\P{Cc}+$/u);
    const rows = await this.database.watch(
      this.clients.find({
        where: { name: MoreThan(paging.after ?? '') },
        order: { name: 'ASC' },
        take: paging.limit + 1,
      }),
    );
    const { items, next } = paging.cut(rows, ({ name }) => name);
    return { clients: items.map(viewOf), next };
  }

  /** `deleteBelongings` runs in the same transaction, while nothing new can be attached to the client. */
  async delete(client: string, deleteBelongings: (manager: EntityManager) => Promise<void>): Promise<void> {
    await this.change(async (manager) => {
      const row = await this.lock(manager, client);
      await deleteBelongings(manager);
      await manager.remove(row);
    });
  }

  /** Makes the client if it is new, and keeps it from being deleted until the transaction ends. */
  async ensure(manager: EntityManager, name: string): Promise<void> {
    await refuseReservedName(manager, name);
    await manager
      .createQueryBuilder()
      .insert()
      .into(Client)
      .values({ name, ...DEFAULT_CLIENT_SETTINGS })
      .orUpdate(['name'], ['name'])
      .execute();
  }

  /** The key is in the result and nowhere else. */
  async createKey(client: string, options: KeyOptions = {}): Promise<NewKey> {
    const { label = null } = check(KeyOptions, options);
    const id = randomUUID();
    const key = generateKey();
    const hash = hashKey(key);
    const owner = await this.database.transaction(async (manager) => {
      const row = await this.lock(manager, client);
      await manager.insert(ClientKey, { id, client: row.name, hash, label, prefix: prefixOf(key) });
      return row;
    });
    this.authenticator.note(hash, owner);
    return { id, key };
  }

  /** Oldest first. */
  async listKeys(client: string, options: PageOptions = {}): Promise<Page<'keys', KeyView>> {
    const paging = new Paging(options, /^\d{1,18} [\da-f-]{36}$/);
    const { name } = await this.get(client);
    // The place is in microseconds, which a Date would round away.
    const rows = await this.database.query<ClientKey & { place: string }>(
      `select * from (
         select *, lpad((extract(epoch from "createdAt") * 1e6)::bigint::text, 18, '0') || ' ' || id::text collate "C" as place
         from weir.client_key where client = $1) keys
       where place > $2 order by place limit $3`,
      [name, paging.after ?? '', paging.limit + 1],
    );
    const { items, next } = paging.cut(rows, ({ place }) => place);
    const keys = items.map(({ id, label, prefix, createdAt }) => ({
      id,
      label,
      prefix,
      createdAt: createdAt.toISOString(),
    }));
    return { keys, next };
  }

  async revokeKey(client: string, id: string): Promise<void> {
    const name = checkName('client', client);
    const revoked =
      isUuid(id) &&
      (await this.change((manager) => manager.delete(ClientKey, { id, client: name }))).affected;
    if (!revoked) throw new WeirException('not_found', `The client ${quote(name)} has no such key`);
  }

  private async change<T>(work: (manager: EntityManager) => Promise<T>): Promise<T> {
    const result = await this.database.transaction(work);
    this.authenticator.forget();
    return result;
  }

  private async lock(manager: EntityManager, client: string): Promise<Client> {
    const name = checkName('client', client);
    return (
      (await manager.findOne(Client, { where: { name }, lock: { mode: 'pessimistic_write' } })) ??
      noSuchClient(name)
    );
  }
}

async function insertNew(manager: EntityManager, row: Omit<Client, 'createdAt'>): Promise<void> {
  const { raw } = await manager.createQueryBuilder().insert().into(Client).values(row).orIgnore().execute();
  if ((raw as unknown[]).length === 0)
    throw new WeirException('precondition_failed', `The client ${quote(row.name)} already exists`);
}

/** The admin key sends under this name, so such a client would share its idempotency keys. A stored one stays usable. */
async function refuseReservedName(manager: EntityManager, name: string): Promise<void> {
  if (name === ADMIN.name && !(await manager.existsBy(Client, { name })))
    throw invalid(`The name ${quote(name)} is reserved for the admin key. Give the client another`);
}

function viewOf({ name, canSend, rateLimit, createdAt }: Client): ClientView {
  return { name, canSend, rateLimit, createdAt: createdAt.toISOString() };
}

function noSuchClient(name: string): never {
  throw new WeirException('not_found', `There is no client ${quote(name)}`);
}
