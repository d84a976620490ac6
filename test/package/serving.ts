import { join } from 'node:path';
import { ADMIN_KEY } from '../support/api.ts';
import { createDatabase } from '../support/postgres.ts';
import { run, startServing } from './projects.ts';

export const weirIn = (project) => join(project, 'node_modules/.bin/weir');

/** Settings for a database of its own: PostgreSQL if there is one, since that starts sooner. */
export async function withDatabase(use) {
  const database = process.env.WEIR_TEST_DATABASE_URL ? await createDatabase() : undefined;
  return use({ DATABASE_URL: database?.url ?? '', WEIR_ADMIN_KEY: ADMIN_KEY }).finally(() =>
    database?.drop(),
  );
}

export async function expectToServe(project, env) {
  const { url, child, exited } = await startServing(project, weirIn(project), ['serve'], env);
  try {
    const weir = (command) => run(project, weirIn(project), command.split(' '), { ...env, WEIR_URL: url });
    await weir('subscribe billing Order');
    await weir('publish Order hello');
    expect(await weir('pull billing Order')).toBe('hello\n');

    const script = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(url)).text())[1];
    for (const path of [script, 'docs', 'docs/swagger-ui-bundle.js', 'openapi.json']) {
      const response = await fetch(new URL(path, url));
      await response.arrayBuffer();
      expect([path, response.status]).toEqual([path, 200]);
    }
  } finally {
    child.kill();
  }
  expect(await exited).toBe(0);
}
