import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { manifest, run } from './projects.ts';

const hooks = `import { writeSync } from 'node:fs';
  export async function resolve(specifier, context, next) {
    const resolved = await next(specifier, context);
    if (!context.parentURL?.includes('/node_modules/')) writeSync(1, resolved.url + '\\n');
    return resolved;
  }`;

/** Imports it in a new process. `packages` are those that Weir's own files asked for. */
async function load(specifier, ...args) {
  const script = `import { register } from 'node:module';
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)});
    console.log(Object.keys(await import('${specifier}')).join('\\n'));`;
  const output = await run('.', process.execPath, ['--input-type=module', '-e', script, '--', ...args]);
  const packages = [...output.matchAll(/.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/g)].map(([, name]) => name);
  return { packages: [...new Set(packages)].sort(), names: output.split('\n') };
}

test.each([
  ['weir-bus/rate-limit', [], 'RateLimitStrategy ConcurrencyLimiter MemoryStore RedisStore PostgresStore'],
  ['weir-bus/client', [], 'WeirClient'],
  ['weir-bus/sqs', ['@aws-sdk/client-sqs'], 'SqsSource'],
  [
    'weir-bus/nest',
    ['@nestjs/common', '@nestjs/core', '@nestjs/throttler', 'rxjs'],
    'RateLimitModule RateLimit ConcurrencyLimit SkipRateLimit RateLimitInterceptor WeirThrottlerStorage ConsumerModule Consumer',
  ],
])('%s loads %j and no other package', async (specifier, packages, names) => {
  expect(await load(specifier)).toEqual({ packages, names: expect.arrayContaining(names.split(' ')) });
});

test('weir-bus loads the bus, but nothing that only the server needs', async () => {
  const { packages, names } = await load('weir-bus');
  expect(names).toEqual(
    expect.arrayContaining([
      'WeirModule',
      'MessageIntakeService',
      'SubscriptionsService',
      'QueueLengthGuard',
      'QueueOverflowException',
    ]),
  );
  expect(packages).toContain('typeorm');
  expect(packages.filter((name) => /fastify|swagger|pino|commander|aws/.test(name))).toEqual([]);
});

test('the command starts without Nest', async () => {
  const { packages } = await load(pathToFileURL(resolve(manifest.bin.weir)).href, '--version');
  expect(packages).toEqual(['commander']);
});

test('the changelog has this version', () => {
  expect(readFileSync('CHANGELOG.md', 'utf8')).toContain(`## ${manifest.version}\n`);
});
