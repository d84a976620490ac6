import { Delete, Get, HttpCode, Patch, Post, Put } from '@nestjs/common';
import { BusController, Endpoint } from '../http/endpoint.decorator.js';
import { Body, Param, Query } from '../http/parameters.js';
import { PageOptions } from '../protocol/declarations/backlog.js';
import type { Page } from '../protocol/messages.js';
import type {
  ClientPatch,
  ClientPut,
  ClientView,
  KeyOptions,
  KeyView,
  NewKey,
} from '../protocol/settings.js';
import { ClientsService } from './clients.service.js';

/** Deleting a client also deletes its subscriptions, so that route is in `SubscriptionsController`. */
@BusController('v1/clients')
export class ClientsController {
  constructor(private readonly clients: ClientsService) {}

  @Get()
  @Endpoint({ access: 'admin', query: PageOptions })
  listClients(@Query() options: PageOptions): Promise<Page<'clients', ClientView>> {
    return this.clients.list(options);
  }

  @Put(':client')
  @Endpoint({ access: 'admin' })
  putClient(@Param('client') client: string, @Body() settings: Partial<ClientPut>): Promise<ClientView> {
    return this.clients.put(client, settings);
  }

  @Patch(':client')
  @Endpoint({ access: 'admin' })
  patchClient(@Param('client') client: string, @Body() patch: Partial<ClientPatch>): Promise<ClientView> {
    return this.clients.patch(client, patch);
  }

  @Get(':client')
  @Endpoint({ access: 'admin' })
  getClient(@Param('client') client: string): Promise<ClientView> {
    return this.clients.get(client);
  }

  @Post(':client/keys')
  @Endpoint({ access: 'admin' })
  createKey(@Param('client') client: string, @Body() options: KeyOptions): Promise<NewKey> {
    return this.clients.createKey(client, options);
  }

  @Get(':client/keys')
  @Endpoint({ access: 'admin', query: PageOptions })
  listKeys(@Param('client') client: string, @Query() options: PageOptions): Promise<Page<'keys', KeyView>> {
    return this.clients.listKeys(client, options);
  }

  @Delete(':client/keys/:id')
  @HttpCode(204)
  @Endpoint({ access: 'admin' })
  revokeKey(@Param('client') client: string, @Param('id') id: string): Promise<void> {
    return this.clients.revokeKey(client, id);
  }
}
