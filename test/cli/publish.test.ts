import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { readLines } from '../../src/cli/publish/lines.js';
import { bodiesOf, bounded, times } from '../support/api.ts';
import { eventually } from '../support/processes.ts';
import { useCliBus } from './cli-bus.ts';

const bus = useCliBus();
const numbers = (count) => times(count, String);
const resumeFlags = (stderr) => /--from-line \d+ --idempotency-key \S+/.exec(stderr)[0].split(' ');

async function linesOf(chunks, options) {
  const lines = [];
  for await (const some of readLines(chunks, { fromLine: 1, mustBeUtf8: true, ...options }))
    lines.push(...some);
  return lines.map(({ number, body }) => [number, body.toString('latin1')]);
}

describe('reading lines', () => {
  test('only a leading byte-order mark, line ends and blank lines go, wherever the chunks break', async () => {
    const line = fc
      .array(fc.constantFrom('a', 'я', '😀', ' ', '\t', '\rb', '\u2028', 'c\ufeff'))
      .map((parts) => parts.join(''));
    const property = fc.asyncProperty(
      fc.array(line),
      fc.constantFrom('', '\ufeff'),
      fc.constantFrom('\n', '\r\n'),
      fc.integer({ min: 1, max: 40 }),
      async (lines, mark, end, size) => {
        const all = [...lines, 'last'];
        const bytes = Buffer.from(mark + all.join(end));
        const chunks = times(Math.ceil(bytes.length / size), (n) => bytes.subarray(n * size, (n + 1) * size));
        const expected = all.map((text, index) => [index + 1, Buffer.from(text).toString('latin1')]);
        expect(await linesOf(chunks)).toEqual(expected.filter(([, text]) => /[^ \t]/.test(text)));
      },
    );
    await fc.assert(property, { seed: 1 });
  });

  test.each([
    ['UTF-16', Buffer.from('\ufeffa\nb\n', 'utf16le'), 'Line 1 has a NUL'],
    ['UTF-16 whose first line passes for UTF-8', Buffer.from('да\nнет', 'utf16le'), 'Line 2 has a NUL'],
    ['Latin-1', Buffer.from('a\ncafé\n', 'latin1'), 'Line 2 is not UTF-8'],
    ['CR line ends', Buffer.from('a\rb\r'), 'CR alone'],
    ['a line over 1 MiB', Buffer.from(`a\n${'b'.repeat(2 ** 20 + 1)}\n`), 'Line 2 is longer'],
  ])('refuses %s', (_name, bytes, words) => expect(linesOf([bytes])).rejects.toThrow(words));

  test.each(['\n[\n{}\n]', '[{"id":1},\n{"id":2}]', '{"orders": [\r\n{}]}'])(
    'refuses the JSON document %j',
    (text) => expect(linesOf([Buffer.from(text)], { areJson: true })).rejects.toThrow('one JSON document'),
  );

  test('refuses a line that never ends', async () => {
    function* endless() {
      for (;;) yield Buffer.alloc(65_536, 'a');
    }
    await expect(linesOf(endless())).rejects.toThrow('Line 1 is longer');
  });
});

test('an argument, a file and lines in another encoding arrive as they were', async () => {
  const queue = await bus.subscribe();
  const bytes = Buffer.from([0xef, 0xbb, 0xbf, 0, 13, 10, 255]);
  writeFileSync(join(bus.folder, 'one.bin'), bytes);
  const { stdout } = await bus.run(['publish', queue.type, 'привет', '--tag', 'a=b=c', '--priority', '3']);
  await bus.run(['publish', queue.type, '--file', 'one.bin']);
  await bus.run(['publish', queue.type, '--lines', '--content-type', 'text/csv'], Buffer.from([0xe9, 10]));
  expect(await queue.drain()).toMatchObject([
    { id: stdout.trim(), body: 'привет', tags: { a: 'b=c' }, priority: 3 },
    { bodyBase64: bytes.toString('base64'), contentType: 'application/octet-stream' },
    { bodyBase64: '6Q==', contentType: 'text/csv' },
  ]);
});

test('lines pass in order through a small queue, which is filled to its bound', async () => {
  const queue = await bus.subscribe(bounded(7));
  await queue.fill(2);
  const running = bus.run(['publish', queue.type, '--lines'], numbers(50).join('\n'));
  await eventually(async () => (await queue.status()).queueLength === 7);
  const received = [];
  await eventually(async () => received.push(...bodiesOf(await queue.drain())) === 52, 40_000);
  expect(received).toEqual([...numbers(2), ...numbers(50)]);
  expect(await running).toMatchObject({ code: 0, stdout: 'Published 50 messages\n' });
});

test("batches shrink to the sender's burst", async () => {
  const queue = await bus.subscribe();
  const { key } = await bus.createClient({ canSend: ['*'], rateLimit: { limit: 30, intervalMs: 200 } });
  const startedAt = Date.now();
  expect(
    (await bus.run(['publish', queue.type, '--lines', '--key', key], numbers(100).join('\n'))).code,
  ).toBe(0);
  expect(Date.now() - startedAt).toBeGreaterThanOrEqual(600);
  expect(bodiesOf(await queue.drain())).toEqual(numbers(100));
});

test('says who missed messages', async () => {
  const queue = await bus.subscribe();
  const small = await bus.subscribe(bounded(2, { onOverflow: 'drop' }), { type: queue.type });
  const { stdout } = await bus.run(
    ['publish', queue.type, '--lines', '--json', '--batch-size', '1'],
    'a\nb\nc',
  );
  expect(JSON.parse(stdout)).toEqual({ published: 3, dropped: { [small.client]: 1 } });
});

test('Ctrl-C while waiting says where it stopped, and the advice finishes the job', async () => {
  const queue = await bus.subscribe(bounded(5));
  writeFileSync(join(bus.folder, 'spaced.txt'), numbers(12).join('\r\n\r\n'));
  const command = ['publish', queue.type, '--lines', 'spaced.txt'];
  const run = bus.spawn(command);
  await eventually(() => run.stderr.includes('Waiting'));
  run.child.kill('SIGINT');
  expect(await run.exited).toBe(130);
  expect(run.stderr).toContain('Stopped before line 10');

  await queue.patch(bounded(12));
  expect((await bus.run([...command, ...resumeFlags(run.stderr)])).stdout).toBe('Published 7 messages\n');
  expect(bodiesOf(await queue.drain())).toEqual(numbers(12));
});

test('sends a line without waiting for the next, and stops on SIGTERM while input is open', async () => {
  const queue = await bus.subscribe();
  const run = bus.spawn(['publish', queue.type, '--lines']);
  run.child.stdin.write('first\nhalf a li');
  expect(bodiesOf(await queue.pull({ waitMs: 20_000 }))).toEqual(['first']);
  run.child.kill('SIGTERM');
  expect(await run.exited).toBe(143);
  expect(run.stderr).toContain('--from-line 2');
  expect((await queue.status()).accepted).toBe(1);
});

test('--max-wait-ms gives up on a full queue', async () => {
  const queue = await bus.subscribe(bounded(1));
  const { code, stdout } = await bus.run(
    ['publish', queue.type, '--lines', '--max-wait-ms', '0', '--json'],
    'a\nb\n',
  );
  expect([code, JSON.parse(stdout)]).toMatchObject([6, { published: 1, resume: { fromLine: 2 } }]);
});

test('a batch whose answer was lost is stored once, by a retry or by a resumed run', async () => {
  const queue = await bus.subscribe();
  let requests = 0;
  const forward = async (request, response) => {
    const headers = { authorization: request.headers.authorization, 'content-type': 'application/json' };
    const answer = await fetch(bus.url + request.url, {
      method: 'POST',
      headers,
      body: await buffer(request),
    });
    if (++requests % 2 === 0) return response.destroy();
    response.writeHead(answer.status, { 'content-type': 'application/json' }).end(await answer.text());
  };
  const proxy = createServer((request, response) => void forward(request, response)).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const command = [
    'publish',
    queue.type,
    '--lines',
    '--batch-size',
    '4',
    '--url',
    `http://127.0.0.1:${proxy.address().port}`,
  ];
  const input = `${numbers(14).join('\n')}\n`;
  try {
    const { code, stderr } = await bus.run([...command, '--max-wait-ms', '0'], input);
    expect([code, resumeFlags(stderr)[1], (await queue.status()).accepted]).toEqual([3, '5', 8]);
    expect((await bus.run([...command, ...resumeFlags(stderr)], input)).code).toBe(0);
    expect(bodiesOf(await queue.drain())).toEqual(numbers(14));
  } finally {
    proxy.close();
  }
});

test('a formatted JSON document is not sent as a message for each of its lines', async () => {
  const queue = await bus.subscribe();
  const publish = ['publish', queue.type, '--lines', '--content-type', 'application/json'];
  const refused = await bus.run(publish, JSON.stringify([{ id: 1 }], null, 2));
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('one JSON document') });
  expect((await bus.run(publish, '[]\n{}\n')).stdout).toBe('Published 2 messages\n');
});
