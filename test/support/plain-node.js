// `node --import ./test/support/plain-node.js` lets a program outside Jest, such as the benchmark, import this
// folder's .ts files. They have no annotations, so they load as they are.
import { readFile } from 'node:fs/promises';
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

const folder = new URL('.', import.meta.url).href;

export async function load(url, context, nextLoad) {
  if (!url.startsWith(folder) || !url.endsWith('.ts')) return nextLoad(url, context);
  return { format: 'module', source: await readFile(new URL(url)), shortCircuit: true };
}

// Node runs the hook above by loading this file again on another thread.
if (isMainThread) register(import.meta.url);
