import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Windows refuses to sync a folder; NTFS journals changes to folders itself. */
export const canSyncFolders = process.platform !== 'win32';

function syncPath(path: string, flags: string): void {
  const descriptor = openSync(path, flags);
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export function syncFolder(folder: string): void {
  if (canSyncFolders) syncPath(folder, 'r');
}

/** Makes a private folder and its missing parents, in a way that outlasts a power cut. */
export function ensureFolder(folder: string): void {
  const parent = dirname(folder);
  if (existsSync(folder)) return;
  if (parent !== folder) ensureFolder(parent);
  // `recursive` lets another process make it at the same moment.
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  syncFolder(parent);
}

export function syncTree(folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) syncTree(path);
    else syncPath(path, 'r+');
  }
  syncFolder(folder);
}
