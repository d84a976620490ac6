// Lets `npm start` and `npm test` work straight after a clone: installs and builds only what is missing or stale.
import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const modifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const newestIn = (folder) =>
  Math.max(...readdirSync(folder, { recursive: true }).map((file) => modifiedAt(join(folder, file))));
const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, process.stderr] });

if (modifiedAt('node_modules/.package-lock.json') < modifiedAt('package-lock.json')) {
  run('npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error');
}
if (modifiedAt('dist/src/cli.js') < Math.max(newestIn('src'), newestIn('migrations'))) {
  run('npm run --silent build');
}
