// Lets `npm start` and `npm test` work straight after a clone: installs and builds only what is missing or stale.
// Each argument is the folder of one more package to install.
import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const modifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const newestIn = (folder) =>
  Math.max(...readdirSync(folder, { recursive: true }).map((file) => modifiedAt(join(folder, file))));
const run = (command, cwd) => execSync(command, { cwd, stdio: ['ignore', process.stderr, process.stderr] });

for (const folder of ['.', ...process.argv.slice(2)]) {
  if (
    modifiedAt(join(folder, 'node_modules/.package-lock.json')) <
    modifiedAt(join(folder, 'package-lock.json'))
  ) {
    run('npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error', folder);
  }
}
if (modifiedAt('dist/src/cli.js') < Math.max(newestIn('src'), newestIn('migrations'), newestIn('examples'))) {
  run('npm run --silent build');
}
