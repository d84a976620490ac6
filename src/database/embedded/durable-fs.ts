import { fsyncSync } from 'node:fs';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { canSyncFolders } from './disk-sync.js';

type InitArguments = Parameters<NodeFS['init']>;

/** Internals of Emscripten, which is why the version of PGlite is pinned. */
interface EmscriptenNodeFs {
  stream_ops: { fsync?(stream: { nfd: number; node: { isFolder: boolean } }): number };
  /** Turns an error of Node's into the errno that PostgreSQL sees. */
  tryFSOperation(operation: () => void): void;
}

/** PGlite's own file system reports success for fsync without calling it. */
export class DurableFs extends NodeFS {
  override async init(...[database, options]: InitArguments): ReturnType<NodeFS['init']> {
    const result = await super.init(database, options);
    result.emscriptenOpts.preRun?.push((module) => {
      const nodeFs = module.NODEFS as unknown as EmscriptenNodeFs;
      nodeFs.stream_ops.fsync = ({ nfd, node }) => {
        if (canSyncFolders || !node.isFolder) nodeFs.tryFSOperation(() => fsyncSync(nfd));
        return 0;
      };
    });
    return result;
  }
}
