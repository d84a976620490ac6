import { Counter, Gauge, type Registry } from 'prom-client';
import type { SubscriptionView } from '../protocol/settings.js';
import { type Counter as CounterName, COUNTERS } from '../protocol/statistics.js';

/** A null figure has no series. */
const GAUGES: Record<string, [help: string, figure: (queue: SubscriptionView) => number | null]> = {
  length: ['Messages stored: waiting, delayed, in flight and dead', (queue) => queue.queueLength],
  max_length: [
    'The bound, if the queue has one',
    (queue) => (queue.restrictQueueLength ? queue.maxQueueLength : null),
  ],
  in_flight: ['Messages leased to receivers', (queue) => queue.inFlight],
  dead_letters: ['Messages that have used up their attempts', (queue) => queue.deadLetters],
  oldest_age_seconds: [
    'Age of the oldest message that is not a dead letter',
    (queue) => (queue.oldestAgeMs ?? 0) / 1000,
  ],
};

const COUNTER_HELP: Record<CounterName, string> = {
  accepted: 'Messages that entered the queue',
  rejected: 'Messages refused because the queue was full',
  dropped: 'Messages that the queue missed because it was full',
  delivered: 'Deliveries begun, retries included',
  acknowledged: 'Messages that a receiver finished',
  failed: 'Attempts that failed or whose lease expired',
};

/** Adds the figures that the database keeps, which are the same on every instance. */
export function addQueueMetrics(registry: Registry, queues: SubscriptionView[]): void {
  const common = { registers: [registry], labelNames: ['client', 'type'] };
  const labelsOf = ({ client, messageType }: SubscriptionView) => ({ client, type: messageType });

  for (const [name, [help, figureOf]] of Object.entries(GAUGES)) {
    const gauge = new Gauge({ ...common, name: `weir_queue_${name}`, help });
    for (const queue of queues) {
      const figure = figureOf(queue);
      if (figure !== null) gauge.set(labelsOf(queue), figure);
    }
  }
  for (const name of COUNTERS) {
    const counter = new Counter({ ...common, name: `weir_queue_${name}_total`, help: COUNTER_HELP[name] });
    for (const queue of queues) counter.inc(labelsOf(queue), queue[name]);
  }
  const blocked = new Gauge({
    ...common,
    name: 'weir_queue_blocked',
    help: '1 while something holds delivery back',
    labelNames: [...common.labelNames, 'by'],
  });
  for (const queue of queues)
    if (queue.blockedBy) blocked.set({ ...labelsOf(queue), by: queue.blockedBy }, 1);
}
