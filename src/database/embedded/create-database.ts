import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { syncFolder, syncTree } from './disk-sync.js';
import { type Abort, startEngine } from './engine.js';

/** Builds beside `folder` and then renames, so that `folder` is either absent or whole. */
export async function createDatabase(folder: string, abort: Abort): Promise<void> {
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { mode: 0o700 });

  const engine = await startEngine(draft, abort);
  // Nothing could vacuum the templates, so they would hold back the reuse of transaction ids for ever.
  for (const template of ['template0', 'template1']) {
    await engine.exec(`ALTER DATABASE ${template} IS_TEMPLATE false`);
    await engine.exec(`DROP DATABASE ${template}`);
  }
  await engine.close();

  syncTree(draft);
  renameSync(draft, folder);
  syncFolder(dirname(folder));
}
