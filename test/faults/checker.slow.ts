import { eventually } from '../support/processes.ts';
import { check } from './checker.ts';
import { onPostgres } from './clusters.ts';
import { recordHistory } from './run.ts';
import { describeWithServerPair } from './server-pair.ts';

const idOf = (client) => `(select id from weir.subscription where client = '${client}')`;
const beforeInsert = (table, body) => `
  create function weir.spoil_${table}() returns trigger language plpgsql as $$ begin ${body} end $$;
  create trigger spoil before insert on weir.${table} for each row execute function weir.spoil_${table}()`;

/** Each of these really breaks the running bus, in its database. */
const SABOTAGE = [
  beforeInsert(
    'message',
    `if new.subscription = ${idOf('audit')} and new.position % 10 = 0 then return null; end if;
     if new.subscription = ${idOf('ledger')} then new.body := new.body || '!'::bytea; end if;
     return new;`,
  ),
  beforeInsert('idempotency', 'new.key := gen_random_uuid(); return new;'),
  // These fill up while paused, and then empty at full speed.
  `update weir.subscription set paused = true, "maxConcurrency" = 100, "maxQueueLength" = 10000, "rateLimit" = null
   where "messageType" in ('Tight', 'Pushed', 'Paced')`,
  `update weir.subscription set "restrictQueueLength" = true, "maxQueueLength" = 5 where client = 'windowed'`,
  `update weir.subscription set "leaseMs" = 30 where client = 'meter'`,
  `update weir.client set "rateLimit" = null`,
  // A queue with groups would not look for its messages so far back.
  beforeInsert(
    'due',
    `if new.attempts = 0 and (select groups is null from weir.subscription where id = new.subscription)
     then new.due_at := 0; end if;
     return new;`,
  ),
  // A refused request is stored all the same.
  `do $$ begin execute replace(pg_get_functiondef('weir.judge'::regproc),
     'request := request + alike - 1;', 'request := request + alike - 1; stored := stored || copies;');
   end $$`,
  // One queue takes rollbacks for commits and commits for rollbacks, and keeps their room.
  `do $$ begin execute replace(replace(pg_get_functiondef('weir.close_page'::regproc),
     'case when not p_committed', 'case when p_committed = (target.client = ''ledger'')'),
     'reserved - cardinality(target.chosen)', 'reserved - cardinality(target.chosen) * (target.client <> ''ledger'')::integer');
   end $$`,
];

/** These subscriptions are made with other settings than the checker believes. All but the first start paused. */
const OVERRIDES = {
  latest: { orderBy: null, keepLatest: false },
  ordered: { paused: true, orderBy: null },
  tenants: { paused: true, groups: { by: 'tag.tenant' } },
  both: { paused: true, groups: { by: 'tag.tenant' } },
  mirror: { paused: true, orderBy: 'sender' },
};

const BREACHES = [
  'lost: audit',
  'stored in part: audit',
  'counters: audit',
  'tables disagree',
  'altered: ledger',
  'committed but lost: ledger',
  'rolled back but delivered: ledger',
  'still reserved: ledger',
  'two ids',
  'key used twice',
  'refused but delivered: windowed',
  'early',
  'over the bound: narrow',
  'over the concurrency',
  'over the rate',
  'two leases',
  'back after its ack',
  'no progress: narrow',
  'out of order: ordered',
  'two of one key at once: ordered',
  'older after newer: latest',
  'replaced but delivered: latest',
  'latest lost: mirror',
  'group over the bound: tenants',
  'group over the concurrency: tenants',
  'group over the rate: tenants',
];

describeWithServerPair('the checker', () => {
  it('names each promise that a sabotaged bus breaks', async () => {
    const history = await recordHistory({
      seed: 1,
      createCluster: onPostgres({ count: 1, pooled: 0 }),
      drainMs: 6000,
      overrides: OVERRIDES,
      async disturb({ cluster, history: { requests } }) {
        for (const statement of SABOTAGE) await cluster.sql(statement);
        const before = requests.length;
        await eventually(() => requests.length > before + 600, 100_000);
        // Each of the three tenants must get well past its bound and its burst, however slow the machine is.
        const passes = (counter, table) =>
          eventually(async () => {
            const [{ count }] = await cluster.sql(
              `select max(${counter})::integer as count from weir.${table} where subscription = ${idOf('tenants')}`,
            );
            return count > 90;
          }, 50_000);
        await passes('entered', 'intake_state');
        await cluster.sql('update weir.subscription set paused = false');
        await passes('removed', 'delivery_state');
        await eventually(() => requests.length > before + 750, 50_000);
        // The last requests may belong to transactions that are still open.
        const reserved = () =>
          requests.slice(before, -300).filter(({ type, reservedAt }) => type === 'Bulk' && reservedAt);
        await eventually(
          () =>
            reserved().some(({ accepted }) => accepted) &&
            reserved().filter(({ rolledBack }) => rolledBack).length > 1,
          50_000,
        );
      },
    });

    const found = Object.keys(check(history, { stallSeconds: 1 }));
    expect(BREACHES.filter((breach) => !found.some((name) => name.startsWith(breach)))).toEqual([]);
  }, 180_000);
});
