import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { clock } from '../format.js';

const HEIGHT = 170;
const AXIS_FONT = '11px Inter, system-ui, sans-serif';

export interface Line {
  label: string;
  /** A class that gives its colour. */
  tone: string;
  values: number[];
  style?: 'area' | 'dashed';
}

interface ChartProps {
  title: string;
  at: number[];
  lines: Line[];
  show: (value: number) => string;
  showOnAxis?: (value: number) => string;
  /** The distances between grid lines to choose from. */
  steps?: number[];
}

function optionsFor(
  figure: HTMLElement,
  { lines, show, showOnAxis = show, steps }: ChartProps,
): uPlot.Options {
  // A canvas knows no CSS, so each redraw takes its colours from the legend.
  const styleOf = (selector: string) => getComputedStyle(figure.querySelector(selector) as Element);
  const axis = {
    font: AXIS_FONT,
    stroke: () => styleOf('.legend').color,
    ticks: { show: false },
    grid: { width: 1, stroke: () => styleOf('.legend').borderColor },
  };
  return {
    width: 0,
    height: HEIGHT,
    ms: 1,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: 'queue' } },
    scales: { y: { range: (_plot, _min, max) => [0, Math.max(max * 1.08, steps?.[0] ?? 1)] } },
    axes: [
      {
        ...axis,
        grid: { show: false },
        size: 26,
        space: 64,
        incrs: [1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60_000),
        values: (_plot, times) => times.map((time) => clock(time).slice(0, 5)),
      },
      {
        ...axis,
        size: 52,
        space: 32,
        ...(steps && { incrs: steps }),
        values: (_plot, values) => values.map((value) => (value ? showOnAxis(value) : '0')),
      },
    ],
    series: [
      {},
      ...lines.map(({ tone, style }): uPlot.Series => {
        const colour = (): string => styleOf(`.${tone}`).backgroundColor;
        return {
          stroke: colour,
          width: style === 'dashed' ? 1 : 1.75,
          points: { show: false },
          ...(style === 'dashed' && { dash: [5, 5] }),
          ...(style === 'area' && { fill: () => `color-mix(in srgb, ${colour()} 12%, transparent)` }),
        };
      }),
    ],
  };
}

/** The legend gives the latest figures, or those under the pointer. */
export function Chart(props: ChartProps) {
  const { title, at, lines, show } = props;
  const figure = useRef<HTMLElement>(null);
  const plot = useRef<uPlot | null>(null);
  const [pointedAt, setPointedAt] = useState<number | null>(null);

  useEffect(() => {
    const element = figure.current as HTMLElement;
    const frame = element.querySelector('.plot') as HTMLElement;
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointedAt(cursor.idx ?? null)] };
    const made = new uPlot(
      { ...optionsFor(element, props), width: frame.clientWidth, hooks },
      undefined,
      frame,
    );
    const resizing = new ResizeObserver(() => made.setSize({ width: frame.clientWidth, height: HEIGHT }));
    const repaint = (): void => made.redraw();
    resizing.observe(frame);
    addEventListener('themechange', repaint);
    plot.current = made;
    return () => {
      removeEventListener('themechange', repaint);
      resizing.disconnect();
      made.destroy();
    };
  }, [lines.length]);
  useEffect(() => {
    // Lines that never leave zero would hide each other and the first.
    const drawn = lines.map(({ values }, place) =>
      place === 0 || values.some(Boolean) ? values : values.map(() => null),
    );
    plot.current?.setData([at, ...drawn]);
  }, [at, lines]);

  const index = Math.min(pointedAt ?? Infinity, at.length - 1);
  return (
    <figure ref={figure} class="chart">
      <figcaption>
        {title} {pointedAt !== null && <span class="muted">at {clock(at[index] ?? 0)}</span>}
      </figcaption>
      <div class="plot" aria-hidden="true" />
      <ul class="legend">
        {lines.map(({ label, tone, values }) => (
          <li key={label}>
            <i class={tone} />
            {label} <b>{show(values[index] ?? 0)}</b>
          </li>
        ))}
      </ul>
    </figure>
  );
}
