import { Get } from '@nestjs/common';
import { type ApiCall, Call } from '../clients/api-call.js';
import { BusController, Endpoint } from '../clients/endpoint.decorator.js';
import { MetricsService } from './metrics.service.js';

/** Only `weir serve` has it: in a host app the path is the host's. */
@BusController('metrics')
export class MetricsController {
  constructor(private readonly metrics: MetricsService) {}

  @Get()
  @Endpoint({ access: 'metrics' })
  async getMetrics(@Call() { response }: ApiCall): Promise<string> {
    const text = await this.metrics.render();
    response.header('content-type', this.metrics.contentType);
    return text;
  }
}
