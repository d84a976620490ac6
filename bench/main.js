import { now } from './harness/clock.js';
import { options } from './harness/options.js';
import { Scope } from './harness/scope.js';
import { record, redraw } from './report/record.js';
import { terminalTable } from './report/terminal.js';
import { scenarios, usualScenarios } from './scenarios/index.js';
import { postgresMissing } from './servers/postgres.js';

const secondsSince = (start) => `${Math.round((now() - start) / 1000)} s`;

let scope;
let interrupted = false;

/** Ctrl-C reaches the servers too, so what fails after it is no news. */
function reportFailure(error) {
  if (!interrupted) console.error(`  FAILED: ${error.stack}`);
  process.exitCode = 1;
}

async function runScenario(name) {
  const start = now();
  console.log(`\n${name}`);
  scope = new Scope(name, reportFailure);
  try {
    const rows = await scenarios[name].run(scope);
    console.log(terminalTable(rows));
    if (options.record && !interrupted) await record(name, rows);
  } catch (error) {
    reportFailure(error);
  } finally {
    await scope.stop();
  }
  console.log(`  (${secondsSince(start)})`);
}

async function abandon(code) {
  interrupted = true;
  await scope?.stop();
  process.exit(code);
}

async function run(names) {
  const unknown = names.find((name) => !Object.hasOwn(scenarios, name));
  if (unknown) refuse(`There is no scenario "${unknown}". There are: ${Object.keys(scenarios).join(', ')}`);
  if (postgresMissing) refuse("The benchmark needs PostgreSQL's server programs, and found no initdb");
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => void abandon(130));
  process.on('uncaughtException', (error) => {
    reportFailure(error);
    void abandon(1);
  });

  const start = now();
  console.log('Ratio: how many times better the first line of each work is than this line.');
  for (const name of names) if (!interrupted) await runScenario(name);
  console.log(`\n${process.exitCode ? 'Failed' : 'Done'} after ${secondsSince(start)}.`);
}

function refuse(reason) {
  console.error(reason);
  process.exit(2);
}

if (options.list) console.log(Object.keys(scenarios).join('\n'));
else if (options.redraw) await redraw();
else await run(options.scenarios.length > 0 ? options.scenarios : usualScenarios);
