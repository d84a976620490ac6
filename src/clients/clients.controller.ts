import { Delete, Get, HttpCode, Patch, Post, Put } from '@nestjs/common';
import { PAGE_QUERY, pageOptions } from '../http/query.js';
import { checkObject } from '../input/fields.js';
import type { Page } from '../protocol/messages.js';
import type { ClientView, KeyView, NewKey } from '../protocol/settings.js';
import { type ApiCall, Call } from './api-call.js';
import { ClientsService } from './clients.service.js';
import { BusController, Endpoint } from './endpoint.decorator.js';

/** Deleting a client also deletes its subscriptions, so that route is in `SubscriptionsController`. */
@BusController('v1/clients')
export class ClientsController {
  constructor(private readonly clients: ClientsService) {}

  @Get()
  @Endpoint({ access: 'admin', query: PAGE_QUERY })
  listClients(@Call() { query }: ApiCall): Promise<Page<'clients', ClientView>> {
    return this.clients.list(pageOptions(query));
  }

  @Put(':client')
  @Endpoint({ access: 'admin' })
  putClient(@Call() call: ApiCall): Promise<ClientView> {
    return this.clients.put(call.ref.client, checkObject('', call.json()));
  }

  @Patch(':client')
  @Endpoint({ access: 'admin' })
  patchClient(@Call() call: ApiCall): Promise<ClientView> {
    return this.clients.patch(call.ref.client, checkObject('', call.json()));
  }

  @Get(':client')
  @Endpoint({ access: 'admin' })
  getClient(@Call() { ref }: ApiCall): Promise<ClientView> {
    return this.clients.get(ref.client);
  }

  @Post(':client/keys')
  @Endpoint({ access: 'admin' })
  createKey(@Call() call: ApiCall): Promise<NewKey> {
    checkObject('', call.json(), []);
    return this.clients.createKey(call.ref.client);
  }

  @Get(':client/keys')
  @Endpoint({ access: 'admin', query: PAGE_QUERY })
  listKeys(@Call() { ref, query }: ApiCall): Promise<Page<'keys', KeyView>> {
    return this.clients.listKeys(ref.client, pageOptions(query));
  }

  @Delete(':client/keys/:id')
  @HttpCode(204)
  @Endpoint({ access: 'admin' })
  revokeKey(@Call() { ref, request }: ApiCall): Promise<void> {
    return this.clients.revokeKey(ref.client, request.params.id ?? '');
  }
}
