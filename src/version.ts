import { createRequire } from 'node:module';

// By the package's own name, which resolves alike from src/ and from dist/src/.
export const VERSION = (createRequire(import.meta.url)('weir-bus/package.json') as { version: string })
  .version;
