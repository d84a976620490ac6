import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { ReceivedMessage } from 'weir-bus/nest';
import { profile } from './profiles.js';
import type { Order } from './queue.js';

@Injectable()
export class OrdersConsumer {
  @profile.decorators
  async onOrder(message: ReceivedMessage, signal: AbortSignal): Promise<void> {
    const { number, workMs } = message.json<Order>();
    console.log(`${new Date().toISOString()} start order ${number}, attempt ${message.attempt}`);
    await sleep(workMs, undefined, { signal });
    console.log(`${new Date().toISOString()} done order ${number}`);
  }
}
