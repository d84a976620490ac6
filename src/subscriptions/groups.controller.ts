import { Delete, Get, HttpCode, Put } from '@nestjs/common';
import { BusController, Endpoint } from '../http/endpoint.decorator.js';
import { Body, Query, Ref } from '../http/parameters.js';
import { PageOptions } from '../protocol/declarations/backlog.js';
import { GroupOptions } from '../protocol/declarations/groups.js';
import type { Page } from '../protocol/messages.js';
import type { GroupChange, GroupView, SubscriptionRef } from '../protocol/settings.js';
import { GroupsService } from './groups.service.js';

@BusController('v1/subscriptions/:client/:type/groups')
export class GroupsController {
  constructor(private readonly groups: GroupsService) {}

  @Get()
  @Endpoint({ access: 'owner', query: PageOptions })
  listGroups(@Ref() ref: SubscriptionRef, @Query() options: PageOptions): Promise<Page<'groups', GroupView>> {
    return this.groups.list(ref, options);
  }

  @Put()
  @Endpoint({ access: 'admin', query: GroupOptions })
  putGroup(
    @Ref() ref: SubscriptionRef,
    @Query() { name }: GroupOptions,
    @Body() change: GroupChange,
  ): Promise<GroupView> {
    return this.groups.put(ref, name, change);
  }

  @Delete()
  @HttpCode(204)
  @Endpoint({ access: 'admin', query: GroupOptions })
  deleteGroup(@Ref() ref: SubscriptionRef, @Query() { name }: GroupOptions): Promise<void> {
    return this.groups.delete(ref, name);
  }
}
