import { Delete, Get, HttpCode, Patch, Post, Put } from '@nestjs/common';
import { WeirException } from '../common/weir.exception.js';
import type { Caller } from '../http/caller.js';
import { BusController, Endpoint } from '../http/endpoint.decorator.js';
import { Body, Param, Query, Ref, SignedIn } from '../http/parameters.js';
import { DeleteOptions, SubscriptionListOptions } from '../protocol/declarations/subscriptions.js';
import type { Page } from '../protocol/messages.js';
import type {
  RotateOptions,
  RotateResult,
  SubscriptionPatch,
  SubscriptionPut,
  SubscriptionRef,
  SubscriptionView,
} from '../protocol/settings.js';
import { SubscriptionsService } from './subscriptions.service.js';

@BusController('v1')
export class SubscriptionsController {
  constructor(private readonly subscriptions: SubscriptionsService) {}

  @Get('subscriptions')
  @Endpoint({ access: 'any-client', query: SubscriptionListOptions })
  listSubscriptions(
    @SignedIn() caller: Caller,
    @Query() options: SubscriptionListOptions,
  ): Promise<Page<'subscriptions', SubscriptionView>> {
    const own = caller.role === 'client' ? caller.name : undefined;
    const client = options.client?.normalize('NFC') ?? own;
    if (own !== undefined && client !== own)
      throw new WeirException('forbidden', 'This key may list only its own subscriptions');
    return this.subscriptions.list({ ...options, client });
  }

  @Put('subscriptions/:client/:type')
  @Endpoint({ access: 'admin' })
  putSubscription(
    @Ref() ref: SubscriptionRef,
    @Body() settings: Partial<SubscriptionPut>,
  ): Promise<SubscriptionView> {
    return this.subscriptions.put(ref, settings);
  }

  @Patch('subscriptions/:client/:type')
  @Endpoint({ access: 'admin' })
  patchSubscription(
    @Ref() ref: SubscriptionRef,
    @Body() patch: Partial<SubscriptionPatch>,
  ): Promise<SubscriptionView> {
    return this.subscriptions.patch(ref, patch);
  }

  @Get('subscriptions/:client/:type')
  @Endpoint({ access: 'owner' })
  getSubscription(@Ref() ref: SubscriptionRef): Promise<SubscriptionView> {
    return this.subscriptions.get(ref);
  }

  @Post('subscriptions/:client/:type/webhook/rotate')
  @HttpCode(200)
  @Endpoint({ access: 'admin' })
  rotateWebhookSecret(@Ref() ref: SubscriptionRef, @Body() options: RotateOptions): Promise<RotateResult> {
    return this.subscriptions.rotateWebhookSecret(ref, options);
  }

  @Delete('subscriptions/:client/:type')
  @HttpCode(204)
  @Endpoint({ access: 'admin', query: DeleteOptions })
  deleteSubscription(@Ref() ref: SubscriptionRef, @Query() options: DeleteOptions): Promise<void> {
    return this.subscriptions.delete(ref, options);
  }

  @Delete('clients/:client')
  @HttpCode(204)
  @Endpoint({ access: 'admin', query: DeleteOptions })
  deleteClient(@Param('client') client: string, @Query() options: DeleteOptions): Promise<void> {
    return this.subscriptions.deleteClient(client, options);
  }
}
