import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startServing } from './projects.ts';

const dataDir = mkdtempSync(join(tmpdir(), 'weir-start-'));
afterAll(() => rmSync(dataDir, { recursive: true }));

// The start script uses `exec` because a shell in between would swallow SIGTERM. What follows `||` is for Windows.
test.each([
  ['SIGTERM to npm', (pid) => process.kill(pid, 'SIGTERM')],
  ['Ctrl-C, which goes to the whole group,', (pid) => process.kill(-pid, 'SIGINT')],
])(
  '%s stops the server in good order',
  async (_name, stop) => {
    // Without scripts, `prestart` cannot rebuild what other tests are running.
    const env = { WEIR_DATA_DIR: dataDir, DATABASE_URL: '' };
    const server = await startServing('.', 'npm', ['start', '--ignore-scripts'], env);
    stop(server.child.pid);
    const outcome = { code: await server.exited, alive: await fetch(server.url).then(Boolean, () => false) };
    if (outcome.alive) process.kill(-Number(server.child.pid), 'SIGKILL');
    expect(outcome).toEqual({ code: 0, alive: false });
    expect(server.output).toContain('Stopping');
  },
  120_000,
);
