import { cells, HEADINGS, RIGHT_ALIGNED } from './figures.js';

export function terminalTable(rows) {
  const lines = [HEADINGS, ...cells(rows)];
  const widths = HEADINGS.map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  const pad = (cell, column) => cell[RIGHT_ALIGNED[column] ? 'padStart' : 'padEnd'](widths[column]);
  return lines.map((line) => `  ${line.map(pad).join('  ')}`.trimEnd()).join('\n');
}
