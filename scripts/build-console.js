import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';

const BUNDLED = ['preact', 'uplot'];
const licences = BUNDLED.map(
  (name) => `/*! ${name}\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8')}*/`,
);

// The console shares its API calls with WeirClient. Of Node's modules, the calls that it makes need only these.
const STOOD_IN_FOR = ['node:events', 'node:timers/promises', 'node:util'];
const withoutNode = {
  name: 'without-node',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^node:/ }, ({ path }) =>
      STOOD_IN_FOR.includes(path)
        ? { path: resolve('src/console/node-stand-ins.ts') }
        : { external: true, sideEffects: false },
    ),
};

const { metafile } = await build({
  entryPoints: ['index.html', 'icon.svg', 'console.tsx', 'styles/console.css'].map(
    (file) => `src/console/${file}`,
  ),
  entryNames: '[name]',
  outdir: 'dist/console',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  metafile: true,
  format: 'esm',
  target: 'es2023',
  footer: { js: licences.join('\n') },
  plugins: [withoutNode],
  logLevel: 'warning',
});

const [missing] = metafile.outputs['dist/console/console.js'].imports;
if (missing) throw new Error(`The console now uses ${missing.path}, which a browser does not have`);
