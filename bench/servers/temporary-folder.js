import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export async function temporaryFolder(scope) {
  const { path } = await scope.start(() => {
    const made = mkdtempSync(join(tmpdir(), 'weir-bench-'));
    return { path: made, stop: () => rmSync(made, { recursive: true, force: true }) };
  });
  return path;
}
