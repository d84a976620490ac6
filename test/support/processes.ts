import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

export function findProgram(name, extraFolders = []) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin', ...extraFolders];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Polls until `check` returns something truthy without throwing, and returns that. */
export async function eventually(check, timeoutMs = 15_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    let failure;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      failure = error;
    }
    if (Date.now() > deadline) throw failure ?? new Error(`Never became true: ${check}`);
    await sleep(20);
  }
}

/** Resolves to the exit code, or null if the signal ended it. */
export async function stopProcess(child, signal = 'SIGTERM') {
  if (child.exitCode === null && child.signalCode === null) {
    const exited = once(child, 'exit');
    child.kill(signal);
    await exited;
  }
  return child.exitCode;
}

/** `describe`, or a skip that says what is missing. */
export function describeIf(available, missing) {
  return (title, body) =>
    available ? describe(title, body) : describe.skip(`${title} (needs ${missing})`, body);
}
