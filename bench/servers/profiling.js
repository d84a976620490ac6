import { fileURLToPath } from 'node:url';
import { options } from '../harness/options.js';

let profiles = 0;

/** Node's flags for one of Weir's processes. */
export function profilingFlags(scope, role) {
  if (!options.profile) return [];
  const folder = fileURLToPath(new URL('../profiles', import.meta.url));
  const name = `${scope.name}-${++profiles}-${role}.cpuprofile`;
  return ['--cpu-prof', `--cpu-prof-dir=${folder}`, `--cpu-prof-name=${name}`];
}
