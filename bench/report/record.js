import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { scenarios } from '../scenarios/index.js';
import { chart } from './chart.js';
import { describeEnvironment } from './environment.js';
import { environmentList, markdownTable, replaceGenerated } from './markdown.js';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const RESULTS = pathOf('../results.json');
const PAGE = pathOf('../../docs/performance.md');
const CHART = pathOf('../../docs/performance.svg');

const readRuns = () => (existsSync(RESULTS) ? JSON.parse(readFileSync(RESULTS, 'utf8')) : []);
const shorten = (sample) => Number(sample.toPrecision(5));

async function writeFormatted(filepath, text) {
  writeFileSync(filepath, await format(text, { ...(await resolveConfig(filepath)), filepath }));
}

/** The rows replace those of the scenario's last run, and those of the same work from any other. */
export async function record(scenario, rows) {
  const works = new Set(rows.map(({ work }) => work));
  const others = readRuns()
    .filter((run) => run.scenario !== scenario && Object.hasOwn(scenarios, run.scenario))
    .map((run) => ({ ...run, rows: run.rows.filter(({ work }) => !works.has(work)) }))
    .filter((run) => run.rows.length > 0);
  const run = {
    scenario,
    environment: describeEnvironment(),
    rows: rows.map((row) => ({ ...row, samples: row.samples?.map(shorten) })),
  };
  const rank = (one) => Object.keys(scenarios).indexOf(one.scenario);
  await writeFormatted(RESULTS, JSON.stringify([...others, run].sort((a, b) => rank(a) - rank(b))));
  await redraw();
}

export async function redraw() {
  const runs = readRuns();
  let page = replaceGenerated(readFileSync(PAGE, 'utf8'), 'environment', environmentList(runs));
  for (const section of new Set(Object.values(scenarios).map((scenario) => scenario.section))) {
    const rows = runs
      .filter((run) => scenarios[run.scenario]?.section === section)
      .flatMap((run) => run.rows);
    page = replaceGenerated(page, section, markdownTable(rows));
  }
  await writeFormatted(PAGE, page);
  writeFileSync(CHART, chart(runs));
}
