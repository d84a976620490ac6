// Judges a history by what senders and receivers saw. Where a time is uncertain the bus gets the benefit of the
// doubt, so a slow machine can hide a breach but never invent one.
import { LEASE_MS, QUEUES, SENDERS } from './plan.ts';
import { isRefusal } from './sender.ts';
import { checkRate, mostAtOnce, SLACK_MS } from './spans.ts';

const EXPECTED_ANSWERS = new Set([
  'queue_overflow',
  'rate_limit_exceeded',
  'idempotency_conflict',
  'unavailable',
]);

/** Returns `{ 'promise: subject': 'count, and the first example' }`, empty if every promise held. */
export function check(history) {
  const found = new Map();
  const reporter = (subject) => (promise, example) => {
    const name = `${promise}: ${subject}`;
    if (!found.has(name)) found.set(name, { count: 0, example });
    found.get(name).count++;
  };

  for (const surprise of history.surprises) reporter('cluster')('surprise', surprise);
  const ids = new Map();
  for (const sender of SENDERS) checkSender(sender, history, ids, reporter(sender.name));
  for (const queue of QUEUES) {
    const report = reporter(queue.client);
    const holds = history.holds
      .filter(({ client }) => client === queue.client)
      .toSorted((a, b) => a.gotAt - b.gotAt);
    const holdsOf = checkSightings(queue, holds, history, ids, report);
    checkFates(queue, holdsOf, history, report);
    checkLimits(queue, holds, history, report);
    checkCounters(history.rows[queue.client], holdsOf.size, report);
  }
  return Object.fromEntries(
    [...found].map(([name, { count, example }]) => [
      name,
      `${count} times, such as ${JSON.stringify(example)}`,
    ]),
  );
}

function checkSender({ name, rateLimit }, history, ids, report) {
  const grants = [];
  for (const { sender, first, count, keyedAs = first, tries, accepted } of history.requests) {
    if (sender !== name) continue;
    for (const tried of tries) {
      if (tried.status === 202) tried.ids.forEach((id, index) => checkId(first + index, id, ids, report));
      else if (tried.status !== 0 && !EXPECTED_ANSWERS.has(tried.code)) report('surprise', tried);
      if (tried.code === 'idempotency_conflict' && keyedAs === first) report('false conflict', first);
    }
    if (!accepted) continue;
    if (keyedAs !== first) report('key used twice', keyedAs);
    grants.push({ from: tries[0].sentAt, to: accepted.answeredAt, count });
  }
  if (rateLimit) checkRate(grants, rateLimit, report);
}

function checkId(serial, id, ids, report) {
  if (!ids.has(serial)) ids.set(serial, id);
  else if (ids.get(serial) !== id) report('two ids', { serial, ids: [ids.get(serial), id] });
}

/** Returns each message's holds, by its serial number. */
function checkSightings({ type }, holds, history, ids, report) {
  const holdsOf = new Map();
  for (const hold of holds) {
    for (const { id, serial, crc, priority } of hold.seen) {
      const sent = history.messages[serial];
      if (sent?.request.type !== type) {
        report('never sent', id);
        continue;
      }
      const { tries, delayMs } = sent.request;
      checkId(serial, id, ids, report);
      if (crc !== sent.crc || priority !== sent.priority) report('altered', serial);
      if (tries.every(isRefusal)) report('refused but delivered', serial);
      if (hold.gotAt + SLACK_MS < tries[0].sentAt + delayMs) report('early', serial);

      if (!holdsOf.has(serial)) holdsOf.set(serial, []);
      for (const earlier of holdsOf.get(serial)) {
        if (isLive(hold, history) && isLive(earlier, history) && hold.gotAt < surelyHeldUntil(earlier))
          report('two leases', { serial, earlier: timesOf(earlier), later: timesOf(hold) });
        if (earlier.action === 'ack' && earlier.confirmedAt < hold.askedAt)
          report('back after its ack', serial);
      }
      holdsOf.get(serial).push(hold);
    }
  }
  return holdsOf;
}

/** A message surely counts against the bound from its 202 until someone first tries to acknowledge it. */
function checkFates({ client, type, settings }, holdsOf, history, report) {
  const stays = [];
  for (const { type: sentAs, first, count, accepted } of history.requests) {
    if (sentAs !== type) continue;
    let delivered = 0;
    for (let serial = first; serial < first + count; serial++) {
      const holds = holdsOf.get(serial);
      if (holds) delivered++;
      if (!accepted || accepted.dropped.includes(client)) continue;
      const acks = holds?.filter(({ action }) => action === 'ack').map(({ endedAt }) => endedAt) ?? [];
      if (acks.length === 0) report('lost', serial);
      else stays.push({ from: accepted.answeredAt, to: Math.min(...acks), count: 1 });
    }
    if (delivered > 0 && accepted?.dropped.includes(client)) report('dropped but delivered', first);
    // Even a request that got no answer is stored whole, and for every subscriber, or not at all.
    const landed = delivered > 0 || (settings.onOverflow !== 'drop' && seenAnywhere(history).has(first));
    if (landed && delivered < count) report('stored in part', first);
  }
  const longest = Math.max(mostAtOnce(stays), history.peaks[client].queueLength);
  if (longest > settings.maxQueueLength) report('over the bound', longest);
}

function seenAnywhere(history) {
  history.unansweredButSeen ??= new Set(
    history.holds.flatMap(({ seen }) =>
      seen.map(({ serial }) => serial).filter((serial) => !history.messages[serial]?.request.accepted),
    ),
  );
  return history.unansweredButSeen;
}

function checkLimits({ client, settings: { maxConcurrency, rateLimit } }, holds, history, report) {
  const live = holds.filter((hold) => isLive(hold, history));
  const leases = live.map((hold) => ({
    from: hold.gotAt,
    to: surelyHeldUntil(hold),
    count: hold.seen.length,
  }));
  const most = Math.max(mostAtOnce(leases), history.peaks[client].inFlight);
  if (most > maxConcurrency) report('over the concurrency', most);
  const grants = holds
    .filter((hold) => !followsFreeze(hold, history))
    .map(({ askedAt, gotAt, seen }) => ({ from: askedAt, to: gotAt, count: seen.length }));
  if (rateLimit) checkRate(grants, rateLimit, report);
}

function checkCounters(rows, delivered, report) {
  const { entered, removed, acknowledged, ...leftOver } = rows;
  const balanced = [entered, removed, acknowledged].every((counter) => counter === delivered);
  if (!balanced || Object.values(leftOver).some(Boolean)) report('counters', { delivered, ...rows });
}

function surelyHeldUntil({ heldUntil, endedAt = Infinity }) {
  return Math.min(heldUntil, endedAt) - SLACK_MS;
}

function isLive(hold, history) {
  return hold.gotAt < surelyHeldUntil(hold) && !followsFreeze(hold, history);
}

/** A process that is frozen between checking its lease and writing the request sends it late. Nothing can stop that. */
function followsFreeze({ pushed, gotAt }, history) {
  return pushed && history.freezes.some(({ to }) => gotAt > to - SLACK_MS && gotAt < to + LEASE_MS / 4);
}

function timesOf({ seen: _seen, ...hold }) {
  return hold;
}
