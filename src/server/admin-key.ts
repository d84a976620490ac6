import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateKey } from '../clients/keys.js';

export function adminKeyFile(dataDir: string): string {
  return join(dataDir, 'admin-key');
}

/** The embedded database's admin key, made on first start. */
export function keptAdminKey(dataDir: string): string {
  const file = adminKeyFile(dataDir);
  if (!existsSync(file)) {
    // Written aside and linked in, so that neither a crash nor a second process can leave half a key or replace one.
    const draft = `${file}.${process.pid}`;
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    writeFileSync(draft, `${generateKey()}\n`, { mode: 0o600, flush: true });
    try {
      linkSync(draft, file);
    } finally {
      rmSync(draft);
    }
  }
  const key = readFileSync(file, 'utf8').trim();
  if (!key) throw new Error(`${file} is empty. Delete it to get a new admin key`);
  return key;
}
