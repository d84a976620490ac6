import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Returns the function that unlocks. The operating system holds the lock and drops it when the process ends,
 * so it is never stale. The file stays: deleting it would let two processes each lock a file of that name.
 */
export async function lockFolder(folder: string): Promise<() => void> {
  // A native addon, which users of a PostgreSQL server have no need to load.
  const { tryLock } = await import('fs-native-extensions');
  const descriptor = openSync(join(folder, 'lock'), 'a', 0o600);
  try {
    if (!tryLock(descriptor)) {
      throw new Error('another Weir is using it. Stop that one, or set WEIR_DATA_DIR to another folder');
    }
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
  return () => closeSync(descriptor);
}
