import { cells, HEADINGS, RIGHT_ALIGNED } from './figures.js';

export function markdownTable(rows) {
  if (rows.length === 0) return 'Not measured.';
  const lines = [HEADINGS, RIGHT_ALIGNED.map((right) => (right ? '--:' : '---')), ...cells(rows)];
  // A table of Weir alone has no use for contenders or ratios.
  const varies = (column) => lines.slice(2).some((line) => !['', 'Weir'].includes(line[column]));
  return lines.map((line) => `| ${line.filter((_, column) => varies(column)).join(' | ')} |`).join('\n');
}

/** Names the scenarios only if they were not all measured alike. */
export function environmentList(runs) {
  const describe = ({ environment }) => `${Object.values(environment).join('. ')}.`;
  const distinct = [...new Set(runs.map(describe))];
  if (distinct.length < 2) return distinct[0] ?? 'Not measured.';
  const scenariosOf = (text) =>
    runs.filter((run) => describe(run) === text).map((run) => `\`${run.scenario}\``);
  return distinct.map((text) => `- ${scenariosOf(text).join(', ')}: ${text}`).join('\n');
}

export function replaceGenerated(page, name, text) {
  const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const [from, to] = [page.indexOf(open), page.indexOf(close)];
  if (from < 0 || to < from) throw new Error(`docs/performance.md lacks ${open} and ${close}`);
  return `${page.slice(0, from)}${open}\n\n${text}\n\n${page.slice(to)}`;
}
