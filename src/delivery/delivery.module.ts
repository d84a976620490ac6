import { Module } from '@nestjs/common';
import { ClientsModule } from '../clients/clients.module.js';
import { DatabaseModule } from '../database/database.module.js';
import { AnswerBudget } from './answer-budget.js';
import { BacklogService } from './backlog.service.js';
import { DeliveryController } from './delivery.controller.js';
import { DeliveryService } from './delivery.service.js';
import { PullQueues } from './pull-queues.js';
import { Settler } from './settler.js';
import { Sweeper } from './sweeper.js';
import { WebhookDispatcher } from './webhooks/webhook-dispatcher.js';

@Module({
  imports: [DatabaseModule, ClientsModule],
  controllers: [DeliveryController],
  providers: [DeliveryService, BacklogService, AnswerBudget, PullQueues, Settler, Sweeper, WebhookDispatcher],
  exports: [DeliveryService, BacklogService],
})
export class DeliveryModule {}
