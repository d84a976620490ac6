import { execFileSync, spawnSync } from 'node:child_process';
import { rmSync, statfsSync } from 'node:fs';
import { unprivileged, unprivilegedFolder } from '../support/postgres-server.ts';
import { eventually } from '../support/processes.ts';

const SIZE = 'size=2g';

/** A folder on a tmpfs that can be made full. Where mounting is not permitted, a plain folder without `fill`. */
export function smallDisk() {
  const folder = unprivilegedFolder('weir-disk-');
  const options = `${SIZE},mode=700,uid=${unprivileged.uid ?? process.getuid()}`;
  const mounted = spawnSync('mount', ['-t', 'tmpfs', '-o', options, 'tmpfs', folder]).status === 0;
  const resize = (size) => execFileSync('mount', ['-o', `remount,${size}`, folder], { stdio: 'pipe' });
  // It cannot shrink below what is in use, and that may grow between the two calls.
  const fill = () =>
    eventually(() => {
      const { blocks, bfree } = statfsSync(folder);
      return resize(`nr_blocks=${blocks - bfree + 1}`);
    });
  return {
    folder,
    ...(mounted && { fill, free: () => resize(SIZE) }),
    remove() {
      if (mounted) execFileSync('umount', ['--lazy', folder]);
      rmSync(folder, { recursive: true });
    },
  };
}
