import { Get } from '@nestjs/common';
import { type ApiCall, Call } from '../clients/api-call.js';
import { BusController, Endpoint } from '../clients/endpoint.decorator.js';
import { numberOption } from '../http/query.js';
import type { Overview, QueueStatistics, SenderOptions, SenderStatistics } from '../protocol/statistics.js';
import { StatisticsService } from './statistics.service.js';

@BusController('v1/statistics')
export class StatisticsController {
  constructor(private readonly statistics: StatisticsService) {}

  @Get('subscriptions')
  @Endpoint({ access: 'admin', query: ['search', 'limit', 'offset'] })
  getOverview(@Call() { query }: ApiCall): Promise<Overview> {
    return this.statistics.overview({
      search: query.get('search'),
      limit: numberOption(query, 'limit'),
      offset: numberOption(query, 'offset'),
    });
  }

  @Get('subscriptions/:client/:type')
  @Endpoint({ access: 'admin', query: ['windowMs'] })
  getQueueStatistics(@Call() { ref, query }: ApiCall): Promise<QueueStatistics> {
    return this.statistics.subscription(ref, { windowMs: numberOption(query, 'windowMs') });
  }

  @Get('senders')
  @Endpoint({ access: 'admin', query: ['windowMs', 'messageType', 'sort', 'limit'] })
  getSenderStatistics(@Call() { query }: ApiCall): Promise<SenderStatistics> {
    return this.statistics.senders({
      windowMs: numberOption(query, 'windowMs'),
      messageType: query.get('messageType'),
      sort: query.get('sort') as SenderOptions['sort'],
      limit: numberOption(query, 'limit'),
    });
  }
}
