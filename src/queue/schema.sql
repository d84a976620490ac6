-- The queue's tables as they are today, with every column explained. Nothing runs this file: migrations/ builds the
-- schema, and a test checks that the two agree. The settings' tables are the entities in clients/ and subscriptions/.
--
-- Times are milliseconds since 1970. They are by the queue's own clock, unless a column says "database's clock".
-- An array with 20 elements has one for each lane, and an array with 10 has one for each priority.
-- Indexes with an odd expression or an always-true predicate are written so that only one query can choose them.

-- The sender's side of a queue. It is written under the intake lock.
create table intake_state (
  subscription integer not null,
  version bigint not null,             -- Raised by each save, so that a read finds the live row first.
  entered bigint not null,             -- Messages that ever entered. The queue's length is entered - removed.
  rejected bigint not null,            -- Messages refused because this queue, or a group of it, was full.
  dropped bigint not null,             -- Messages that this queue missed for the same reason.
  last_entered_at bigint not null,     -- By the database's clock. A refused sender's wait is estimated from it.
  heads bigint[] not null,             -- The number of each lane's newest message.
  reserved bigint not null,            -- Its messages in weir.outbox. They count towards the bound.
  primary key (subscription, version)
);

-- The receiver's side of a queue. It is written under the delivery lock.
-- Each "next_" column is an earliest time: no row of its table is earlier, so searches start there and skip dead rows.
create table delivery_state (
  subscription integer not null,
  version bigint not null,
  removed bigint not null,             -- Messages that are gone for good: acknowledged, purged, replaced or aged out.
  in_flight bigint not null,           -- Messages under a lease.
  dead bigint not null,                -- Dead letters.
  delivered bigint not null,           -- Deliveries begun, retries included.
  acknowledged bigint not null,
  failed bigint not null,              -- Attempts that failed or expired.
  cursors bigint[] not null,           -- How far each lane has been read. With turns, each group has its own.
  next_due bigint[] not null,          -- For weir.due. With turns, each group has its own.
  next_expiry bigint,                  -- For weir.lease.
  suspended_until bigint not null,     -- Nothing is delivered earlier: a hold, or a pause between a webhook's probes.
  endpoint_failures integer not null,  -- Webhook requests that failed in a row.
  drain_since bigint not null,         -- drain_count messages were acknowledged since then.
  drain_count bigint not null,
  last_error text,                     -- Why the latest failed attempt failed.
  clock_at bigint not null,            -- The queue's time at the latest save.
  clock_offset bigint not null,        -- How far the queue's clock is ahead: the sum of the database's steps back.
  replaced bigint not null,            -- Messages removed by keepLatest.
  aged_out bigint not null,            -- Messages removed by maxAgeMs.
  fronts bigint[] not null,            -- Every message of a lane up to this number is gone.
  retries_had_turn boolean not null,   -- Retries got the latest odd place of a claim, so new messages get the next.
  last_expired_at bigint,              -- When the latest expired lease ended.
  next_trial bigint,                   -- For the suspects in weir.due.
  trial bigint,                        -- The position of the suspect that is in flight.
  age_cursors bigint[],                -- How far ageing has looked: in each priority's lane, then by ready_at and position.
  overdue boolean not null,            -- Messages that are too old remain, so nothing may be delivered yet.
  next_done bigint,                    -- For weir.done.
  takes_turns boolean not null,        -- The subscription has orderBy or groups. The columns below apply only then.
  ungrouped bigint[],                  -- The lanes' heads when groups were turned on. Null without groups.
  absorbed bigint not null,            -- The version of the latest arrival that delivery has seen.
  scanned bigint not null,             -- The version of the latest arrival whose group the sweeper has scanned.
  group_saves bigint not null,         -- Numbers the groups' versions and tickets.
  next_turn bigint,                    -- For group_state.turn_at.
  next_idle_group bigint,              -- For group_state.idle_at.
  next_idle_key bigint,                -- For order_state.idle_at.
  held_groups bigint not null,         -- Groups that have a blocked_by.
  held_keys bigint not null,           -- Dead letters that have an order key.
  rate_usage bigint[],                 -- What the subscription has used of its rate. This applies with or without turns.
  next_permit_at bigint,               -- Set when a claim takes the last permit.
  replacing bytea[],                   -- Sequences that keepLatest is still thinning out. Nothing is delivered until then.
  primary key (subscription, version)
);

-- How a publish finds its subscriptions. One without a filter has a single route, with empty keys.
create table route (
  message_type text not null,
  selector_key bytea not null,         -- A key is a text of up to 31 bytes, or the digest of a longer one.
  value_key bytea not null,
  client text not null,
  selector text,                       -- What selector_key stands for.
  primary key (message_type, selector_key, value_key, client)
);

-- A copy of a message for each subscription that gets it. A row is never updated.
create table message (
  position bigint not null,            -- Its lane, and its number in that lane.
  published_at bigint not null,        -- By the database's clock.
  id uuid not null,
  subscription integer not null,
  envelope text not null,              -- JSON: the sender, the content type, the tags and the trace context.
  body bytea not null,
  serial bigint,                       -- Its number in the whole queue, in order of acceptance. Null if 0.1.0 stored it.
  first_serial bigint,                 -- The serial that a replayed message had at first.
  ready_at bigint,                     -- When its delay ends, or when it was redriven or replayed. Its age runs from here.
  group_key bytea,                     -- Null counts as the group "".
  order_key bytea,                     -- Its group and its value for orderBy. Null if it is not ordered.
  primary key (subscription, position)
);
create index message_id_idx on message (id);
create index message_age_idx on message (subscription, ready_at, position) where ready_at is not null;
create index message_group_idx on message (subscription, group_key, (position + 0)) where group_key is not null;
create index message_order_idx on message (subscription, order_key, serial) where order_key is not null;

-- Messages that wait for a time: delayed, released or retried. With turns, also every message that may go next.
create table due (
  position bigint not null,
  due_at bigint not null,
  subscription integer not null,
  lane integer not null,               -- Its priority's lane, or 0 for a suspect.
  attempts integer not null,           -- How many it has spent.
  body_bytes integer not null,         -- The sizes let a claim choose without reading the message.
  envelope_bytes integer not null,
  suspicion integer not null,          -- Grows with each expiry. A nack clears it.
  deferred boolean not null,           -- It was released with a delay, so it shares a claim as a retry does.
  group_key bytea not null,
  last_error text,
  postponed boolean not null,          -- It is a suspect that waits only because its group could not deliver.
  primary key (subscription, position)
);
create index due_time_idx on due (subscription, group_key, lane, due_at, position) where due_at is not null;

-- Messages in flight. One claim makes one or more rows with one id.
create table lease (
  id bigint not null,
  expires_at bigint not null,
  subscription integer not null,
  attempt integer not null,            -- 1 on the first delivery.
  positions int8multirange not null,
  lease_ms integer not null,           -- Its length, from which expiry judges what "at the same time" means.
  suspicion integer not null,          -- These three are carried over from weir.due, and go back there on a release.
  due_at bigint,
  last_error text
);
create index lease_id_idx on lease (id);
create index lease_expiry_idx on lease (subscription, expires_at);

-- The columns that it shares with weir.message mean the same.
create table dead_letter (
  position bigint not null,
  published_at bigint not null,
  id uuid not null,
  subscription integer not null,
  envelope text not null,
  body bytea not null,
  died_at bigint not null,             -- By the database's clock.
  attempts integer not null,
  reason text not null,
  serial bigint,
  first_serial bigint,
  ready_at bigint,
  group_key bytea,
  order_key bytea,
  primary key (subscription, position)
);
create index dead_letter_id_idx on dead_letter (id);
create index dead_letter_order_idx on dead_letter (subscription, order_key, serial) where order_key is not null;

-- Acknowledged messages that retainMs keeps.
create table done (
  done_at bigint not null,
  position bigint not null,
  published_at bigint not null,
  serial bigint not null,              -- Its first serial, which orders a replay within a millisecond.
  id uuid not null,
  subscription integer not null,
  attempts integer not null,
  last_error text,
  envelope text not null,
  body bytea not null,
  primary key (subscription, done_at, position)
);
create index done_id_idx on done (id);
create index done_order_idx on done (subscription, published_at, serial) where published_at is not null;

-- A sequence that has a leader, or had one a moment ago.
create table order_state (
  subscription integer not null,
  key bytea not null,
  from_serial bigint not null,         -- None of its messages is earlier. It is in the key for the same reason as a version.
  idle_at bigint,                      -- When its last message went. Null while it has a leader.
  primary key (subscription, key, from_serial)
);
create index order_state_idle_idx on order_state (subscription, idle_at) where idle_at is not null;

-- The sender's side of a group. It is written under the intake lock.
create table group_intake (
  subscription integer not null,
  key bytea not null,
  version bigint not null,             -- The serial of its newest message. A row with a new version is an "arrival".
  entered bigint not null,
  heads bigint[] not null,             -- The number of its newest message in each lane.
  name text not null,
  limits jsonb,                        -- Its own limits.
  reserved bigint not null,            -- Its messages in weir.outbox.
  primary key (subscription, key, version)
);
create index group_intake_arrival_idx on group_intake (subscription, (version + 0)) where version > 0;

-- The receiver's side of a group. It is written under the delivery lock. Counters mean what the queue's do.
create table group_state (
  subscription integer not null,
  key bytea not null,
  version bigint not null,
  entered bigint not null,             -- This, heads and limits are copies from group_intake.
  removed bigint not null,
  in_flight bigint not null,
  dead bigint not null,
  heads bigint[] not null,
  cursors bigint[] not null,           -- How far each lane has been scanned.
  next_due bigint[] not null,
  limits jsonb,
  held_until bigint,                   -- The end of a hold.
  rate_setting jsonb,                  -- The rate under which rate_usage was counted.
  rate_usage bigint[],
  next_permit_at bigint,
  rate_rests_at bigint,                -- From then on the usage no longer matters.
  blocked_by text,                     -- Which of its limits held it back at the latest save.
  turn_at bigint,                      -- Its place in line, with the ticket. Null while it has nothing that may go.
  ticket bigint,
  idle_at bigint,                      -- From then on it has no messages, no hold and no usage.
  primary key (subscription, key, version)
);
create index group_state_turn_idx on group_state (subscription, turn_at, ticket) where turn_at is not null;
create index group_state_idle_idx on group_state (subscription, idle_at) where idle_at is not null;

-- The first answer to each idempotency key.
create table idempotency (
  key uuid primary key,                -- A digest of the sender and its key.
  fingerprint uuid not null,           -- A digest of all that makes it the same message.
  message_id uuid not null,
  accepted_at bigint not null,         -- By the database's clock.
  dropped text[],                      -- The clients that missed it.
  held_by xid8,                        -- The top-level transaction, while its message is in weir.outbox.
  later_fingerprints uuid[],           -- In the first row of a packed run of keys: those of the run's other messages,
  later_ids uuid[]                     -- and their ids.
);
create index idempotency_age_idx on idempotency (accepted_at);

-- One publish in a caller's transaction, and all that the caller's connection writes. If it is visible, that committed.
create table ticket (
  id uuid primary key,
  place bigint                         -- From the sequence commit_order, taken as the transaction commits. Null or negative until then.
);

-- Messages that wait for a caller's transaction to end. Weir's own connection writes them, under the intake lock.
-- The columns that it shares with weir.message mean the same.
create table outbox (
  xid xid8 not null,                   -- The transaction, or the savepoint's subtransaction, that wrote the ticket.
  message_type text not null,
  ticket uuid not null,
  number integer not null,             -- Orders the messages of one ticket.
  id uuid not null,
  lane integer not null,
  delay_ms bigint,
  key uuid,                            -- The row of weir.idempotency that it holds.
  subscriptions integer[] not null,    -- The queues that have reserved room for it.
  envelope text not null,
  body bytea not null,
  primary key (xid, message_type, ticket, number)
);

-- The transactions that have messages of one type in weir.outbox, so that nothing has to search that table.
create table outbox_state (
  message_type text not null,
  version bigint not null,
  admissions bigint not null,          -- Grows when committed messages enter their queues.
  xids xid8[] not null,                -- As in weir.outbox,
  top_xids xid8[] not null,            -- and for each, its top-level transaction.
  primary key (message_type, version)
);

-- A deleted subscription whose rows the sweeper is still clearing away.
create table deleted_subscription (
  subscription integer primary key,
  step integer not null,               -- Which table it is at,
  reached text                         -- and how far in it.
);
