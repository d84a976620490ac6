import { byWork, threeDigits } from './figures.js';

const CHARTED =
  /^(\w+\.publish, |Deliver to a webhook|Publish over HTTP, batches|Drain 100,000 in|Limiter .*10,000 keys(, 64 callers)?$)/;
const [WIDTH, MARGIN, BAR_LEFT, BAR_WIDTH, LINE, BAR_HEIGHT] = [760, 20, 280, 390, 21, 14];
const LEGEND = 'Longer is better. A bar is the median; its line spans the samples.';

// It paints its own background, since a page's theme need not be the one that the system prefers.
const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .work { font-weight: 600 }
  .paper { fill: #fff } .weir { fill: #0969da } .peer { fill: #8c959f } .spread { stroke: #1f2328 }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 }
    .paper { fill: #0d1117 } .weir { fill: #4493f8 } .peer { fill: #6e7681 } .spread { stroke: #e6edf3 }
  }`;

const escape = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
const text = (x, y, content, attributes = '') =>
  `<text x="${x}" y="${y}"${attributes}>${escape(content)}</text>`;

function bar(row, y, largest) {
  const x = (value) => BAR_LEFT + Math.round((BAR_WIDTH * value) / largest);
  const [least, most] = [Math.min(...row.samples), Math.max(...row.samples)];
  const size = `width="${Math.max(1, x(row.median) - BAR_LEFT)}" height="${BAR_HEIGHT}"`;
  return [
    text(BAR_LEFT - 8, y, row.contender, ' text-anchor="end"'),
    `<rect class="${row.isWeir ? 'weir' : 'peer'}" x="${BAR_LEFT}" y="${y - 12}" ${size} rx="2"/>`,
    `<path class="spread" d="M${x(least)} ${y - 5}H${x(most)}"/>`,
    text(x(most) + 6, y, threeDigits(row.median)),
  ];
}

/** The main comparisons as bars from zero, each work on its own scale. */
export function chart(runs) {
  const measured = runs
    .flatMap(({ rows }) => rows)
    .filter(({ work, samples }) => samples && CHARTED.test(work));
  const shapes = [];
  let y = MARGIN / 2;
  for (const { work, rows } of byWork(measured)) {
    const largest = Math.max(...rows.flatMap(({ samples }) => samples));
    shapes.push(text(MARGIN, (y += LINE), `${work} (${rows[0].unit})`, ' class="work"'));
    for (const row of rows) shapes.push(...bar(row, (y += LINE), largest));
    y += MARGIN / 2;
  }
  shapes.push(text(MARGIN, (y += LINE), measured.length > 0 ? LEGEND : 'Not measured.'));
  const height = y + MARGIN;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">
<title>Throughput of Weir and its peers</title>
<style>${STYLE}
</style>
<rect class="paper" width="100%" height="100%" rx="6"/>
${shapes.join('\n')}
</svg>
`;
}
