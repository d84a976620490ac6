import fc from 'fast-check';
import { MessageIntakeService } from '../../../src/index.js';
import { bounded, uniqueName } from '../../support/api.ts';

const subscription = fc.oneof(
  fc.constant({}),
  fc
    .tuple(fc.integer({ min: 1, max: 12 }), fc.constantFrom('reject', 'drop'))
    .map(([length, onOverflow]) => bounded(length, { onOverflow })),
);

const plainMessage = { body: fc.constantFrom('a', 'b'), priority: fc.constantFrom(0, 0, 0, 5) };
const keyedMessage = {
  ...plainMessage,
  idempotencyKey: fc.option(fc.nat(12).map(String), { nil: undefined }),
};
const requestsOf = (message) =>
  fc.array(fc.array(fc.record(message), { minLength: 1, maxLength: 2 }), { minLength: 2, maxLength: 12 });

export function coalescingSuite(bus) {
  /** What each sender was told, and what each queue then holds. Ids are numbered as they first appear. */
  async function play(subscriptions, requests, sendAll) {
    const origin = { messageType: uniqueName('Type'), sender: uniqueName('sender') };
    const queues = [];
    for (const [index, settings] of subscriptions.entries())
      queues.push(await bus.subscribe(settings, { type: origin.messageType, client: `twin${index}` }));
    const seen = [];
    const numberOf = (id) => (seen.includes(id) ? seen.indexOf(id) : seen.push(id) - 1);

    const intake = bus.app.get(MessageIntakeService);
    const send = (messages) => intake.publishBatch({ ...origin, messages }).catch(({ code }) => ({ code }));
    const answers = (await sendAll(requests, send)).map((answer) => ({
      ...answer,
      ids: answer.ids?.map(numberOf),
    }));
    const contents = [];
    for (const queue of queues) {
      const { accepted, rejected, dropped } = await queue.status();
      const ids = (await queue.pull({ max: 100 })).map(({ id }) => numberOf(id));
      contents.push({ accepted, rejected, dropped, ids });
    }
    return { answers, contents };
  }

  const together = (requests, send) => Promise.all(requests.map(send));
  async function oneByOne(requests, send) {
    const answers = [];
    for (const request of requests) answers.push(await send(request));
    return answers;
  }

  test('requests that share a write fare as they would one by one', async () => {
    const codes = new Set();
    const sameOutcome = fc.asyncProperty(
      fc.array(subscription, { minLength: 1, maxLength: 2 }),
      fc.oneof(requestsOf(plainMessage), requestsOf(keyedMessage)),
      async (subscriptions, requests) => {
        const expected = await play(subscriptions, requests, oneByOne);
        expect(await play(subscriptions, requests, together)).toEqual(expected);
        for (const { code, dropped } of expected.answers) codes.add(code ?? (dropped && 'dropped'));
      },
    );
    await fc.assert(sameOutcome, { seed: 1, numRuns: 25 });
    expect([...codes]).toEqual(expect.arrayContaining(['queue_overflow', 'idempotency_conflict', 'dropped']));
  });
}
