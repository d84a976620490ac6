#!/usr/bin/env node
import { Command, Option } from 'commander';
import { describeError } from './errors/describe-error.js';

// Each command loads its own code, so that those which only call the API start without Nest.
const program = new Command('weir').description(
  'A message bus that keeps fast senders from drowning slow receivers',
);

program
  .command('serve')
  .description('apply pending migrations, then serve the API')
  .action(async () => (await import('./cli/serve.js')).serve());

program
  .command('migrate')
  .description('apply pending migrations')
  .addOption(new Option('--revert', 'undo the latest migration instead').conflicts('show'))
  .option('--show', 'list the migrations, and mark those applied')
  .action(async (options) => (await import('./cli/migrate.js')).migrate(options));

program
  .command('move-to-postgres')
  .description('copy a stopped embedded database into the PostgreSQL at DATABASE_URL')
  .argument('<data-dir>', "the embedded database's folder")
  .action(async (dataDir: string) => (await import('./cli/move.js')).move(dataDir));

program.parseAsync().catch((error: unknown) => {
  console.error(`weir: ${describeError(error)}`);
  process.exitCode = 1;
});
