import type { Condition, QueueSummary, Rates } from '../../protocol/statistics.js';
import { compact, count, rate } from '../format.js';

const CONDITION_NAMES: Record<Condition, string> = {
  full: 'Full',
  filling: 'Nearly full',
  stalled: 'Stalled',
  failing: 'Failing',
  behind: 'Behind',
  'dead-letters': 'Dead letters',
  paused: 'Paused',
  ok: 'OK',
};

/** A message that a full queue drops is as lost to it as one that it refuses. */
export const turnedAway = ({ rejected, dropped }: Rates): number => rejected + dropped;

export function Badge({ condition }: { condition: Condition }) {
  return <span class={`badge is-${condition}`}>{CONDITION_NAMES[condition]}</span>;
}

export function Fill({ queue }: { queue: QueueSummary }) {
  const { queueLength, restrictQueueLength, maxQueueLength } = queue;
  const bound = maxQueueLength < 1e6 ? count(maxQueueLength) : compact(maxQueueLength);
  return (
    <div class="fill">
      <span>
        <b>{count(queueLength)}</b>{' '}
        <span class="muted">{restrictQueueLength ? `of ${bound}` : 'no bound'}</span>
      </span>
      {restrictQueueLength && <Meter parts={{ level: queueLength / maxQueueLength }} />}
    </div>
  );
}

/** Each part is a class and its share of the width. The figure itself always stands next to it as text. */
export function Meter({ parts }: { parts: Record<string, number> }) {
  return (
    <span class="meter" aria-hidden="true">
      {Object.entries(parts).map(
        ([name, share]) =>
          share > 0 && <span key={name} class={name} style={{ width: `${100 * Math.min(1, share)}%` }} />,
      )}
    </span>
  );
}

export function Sparkline({
  queue: { trend, restrictQueueLength, maxQueueLength },
}: {
  queue: QueueSummary;
}) {
  const top = Math.max(...trend, restrictQueueLength ? maxQueueLength : 100);
  const line = trend
    .map((length, step) => `${(100 * step) / (trend.length - 1)},${23 - (21 * length) / top}`)
    .join(' ');
  return (
    <svg
      class="sparkline"
      viewBox="0 0 100 24"
      preserveAspectRatio="none"
      role="img"
      aria-label={`From ${count(trend[0] ?? 0)} to ${count(trend.at(-1) ?? 0)}`}
    >
      <polygon points={`0,24 ${line} 100,24`} />
      <polyline points={line} />
    </svg>
  );
}

export interface Stat {
  label: string;
  value: string;
  unit?: string;
  bad?: boolean;
}

export function flowStats(figures: { rates: Rates; inFlight: number; deadLetters: number }): Stat[] {
  const { rates, inFlight, deadLetters } = figures;
  return [
    { label: 'In', value: rate(rates.accepted), unit: '/s' },
    { label: 'Out', value: rate(rates.acknowledged), unit: '/s' },
    { label: 'Overflow', value: rate(turnedAway(rates)), unit: '/s', bad: turnedAway(rates) > 0 },
    { label: 'In flight', value: count(inFlight) },
    { label: 'Dead letters', value: count(deadLetters) },
  ];
}

export function Stats({ stats }: { stats: Stat[] }) {
  return (
    <dl class="stats">
      {stats.map(({ label, value, unit, bad }) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd class={bad ? 'bad' : undefined}>
            {value}
            {unit && <small>{unit}</small>}
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** Zeros fade, so that the eye finds what moves. */
export function FigureCell({
  label,
  value,
  show,
  bad,
}: {
  label: string;
  value: number | null;
  show: (value: number) => string;
  bad?: boolean;
}) {
  const tone = value ? bad && 'bad' : 'faint';
  return (
    <td class={`figure ${tone || ''}`} data-label={label}>
      {value === null ? '–' : show(value)}
    </td>
  );
}
