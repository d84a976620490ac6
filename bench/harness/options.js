import { InvalidArgumentError, Option, program } from 'commander';

function positive(text) {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a number above 0.');
  return Number(text);
}

program
  .name('npm run bench --')
  .argument('[scenarios...]', 'default: all of them')
  .option('--list', 'name the scenarios')
  .option('--quick', 'one short round on small inputs, to see that everything runs')
  .option('--weir-only', 'leave out the peers')
  .option('--rounds <count>', 'samples of each figure (default: 3)', positive)
  .option('--seconds <seconds>', 'length of a timed sample (default: 2)', positive)
  .option('--profile', "write a CPU profile of each of Weir's processes to bench/profiles")
  .addOption(
    new Option('--record', 'put the results in bench/results.json and docs/performance.{md,svg}').conflicts([
      'quick',
      'weirOnly',
      'profile',
    ]),
  )
  .option('--redraw', 'only rewrite docs/performance.{md,svg} from bench/results.json')
  .parse();

const given = program.opts();

export const options = {
  ...given,
  scenarios: program.args,
  rounds: given.rounds ?? (given.quick ? 1 : 3),
  sampleMs: 1000 * (given.seconds ?? (given.quick ? 0.4 : 2)),
  warmUpMs: given.quick ? 200 : 1500,
};

/** The size of an input: a fiftieth in a quick run. */
export const sized = (count) => (options.quick ? count / 50 : count);
