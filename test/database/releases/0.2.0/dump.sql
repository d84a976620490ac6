-- What release 0.2.0 stored for storeEverything() and storeTurns(), from pg_dump, less the functions. Never edit it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA weir;
CREATE TYPE weir.change AS (
	group_key bytea,
	order_key bytea,
	serial bigint,
	lane integer,
	due_at bigint,
	held_until bigint,
	in_flight bigint,
	dead bigint,
	removed bigint
);
CREATE TYPE weir.taking AS (
	lease bigint,
	lease_ms integer,
	room bigint,
	bytes_left bigint,
	taken bigint,
	retries bigint,
	bytes bigint,
	out_of_bytes boolean
);
CREATE TYPE weir.target AS (
	client text,
	drops boolean,
	bound integer,
	length bigint,
	order_by text,
	groups jsonb,
	now bigint,
	drained bigint,
	drained_ms bigint,
	chosen integer[],
	rejected bigint,
	dropped bigint
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE weir.client (
    name text NOT NULL,
    "canSend" text[] NOT NULL,
    "rateLimit" jsonb,
    "createdAt" timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE weir.client_key (
    id uuid NOT NULL,
    client text NOT NULL,
    hash text NOT NULL,
    "createdAt" timestamp with time zone DEFAULT now() NOT NULL,
    label text,
    prefix text
);
CREATE SEQUENCE weir.commit_order
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE weir.dead_letter (
    "position" bigint NOT NULL,
    published_at bigint NOT NULL,
    id uuid NOT NULL,
    subscription integer NOT NULL,
    envelope text NOT NULL,
    body bytea NOT NULL,
    died_at bigint NOT NULL,
    attempts integer NOT NULL,
    reason text NOT NULL,
    serial bigint,
    first_serial bigint,
    ready_at bigint,
    group_key bytea,
    order_key bytea
);
ALTER TABLE ONLY weir.dead_letter ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE TABLE weir.deleted_subscription (
    subscription integer NOT NULL,
    step integer DEFAULT 1 NOT NULL,
    reached text
);
CREATE TABLE weir.delivery_state (
    subscription integer NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    removed bigint DEFAULT 0 NOT NULL,
    in_flight bigint DEFAULT 0 NOT NULL,
    dead bigint DEFAULT 0 NOT NULL,
    delivered bigint DEFAULT 0 NOT NULL,
    acknowledged bigint DEFAULT 0 NOT NULL,
    failed bigint DEFAULT 0 NOT NULL,
    cursors bigint[] DEFAULT array_fill((0)::bigint, ARRAY[20]) NOT NULL,
    next_due bigint[] DEFAULT array_fill(NULL::bigint, ARRAY[10]) NOT NULL,
    next_expiry bigint,
    suspended_until bigint DEFAULT 0 NOT NULL,
    endpoint_failures integer DEFAULT 0 NOT NULL,
    drain_since bigint DEFAULT 0 NOT NULL,
    drain_count bigint DEFAULT 0 NOT NULL,
    last_error text,
    clock_at bigint DEFAULT 0 NOT NULL,
    clock_offset bigint DEFAULT 0 NOT NULL,
    replaced bigint DEFAULT 0 NOT NULL,
    aged_out bigint DEFAULT 0 NOT NULL,
    fronts bigint[] DEFAULT array_fill((0)::bigint, ARRAY[20]) NOT NULL,
    retries_had_turn boolean DEFAULT false NOT NULL,
    last_expired_at bigint,
    next_trial bigint,
    trial bigint,
    age_cursors bigint[],
    overdue boolean DEFAULT false NOT NULL,
    next_done bigint,
    takes_turns boolean DEFAULT false NOT NULL,
    ungrouped bigint[],
    absorbed bigint DEFAULT 0 NOT NULL,
    scanned bigint DEFAULT 0 NOT NULL,
    group_saves bigint DEFAULT 0 NOT NULL,
    next_turn bigint,
    next_idle_group bigint,
    next_idle_key bigint,
    held_groups bigint DEFAULT 0 NOT NULL,
    held_keys bigint DEFAULT 0 NOT NULL,
    rate_usage bigint[],
    next_permit_at bigint,
    replacing bytea[]
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.done (
    done_at bigint NOT NULL,
    "position" bigint NOT NULL,
    published_at bigint NOT NULL,
    serial bigint NOT NULL,
    id uuid NOT NULL,
    subscription integer NOT NULL,
    attempts integer NOT NULL,
    last_error text,
    envelope text NOT NULL,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', toast_tuple_target='8160', autovacuum_vacuum_cost_limit='2000');
ALTER TABLE ONLY weir.done ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE TABLE weir.due (
    "position" bigint NOT NULL,
    due_at bigint NOT NULL,
    subscription integer NOT NULL,
    lane integer NOT NULL,
    attempts integer NOT NULL,
    body_bytes integer DEFAULT 0 NOT NULL,
    envelope_bytes integer DEFAULT 0 NOT NULL,
    suspicion integer DEFAULT 0 NOT NULL,
    deferred boolean DEFAULT false NOT NULL,
    group_key bytea DEFAULT '\x'::bytea NOT NULL,
    last_error text,
    postponed boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000');
CREATE TABLE weir.group_intake (
    subscription integer NOT NULL,
    key bytea NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    entered bigint DEFAULT 0 NOT NULL,
    heads bigint[] DEFAULT array_fill((0)::bigint, ARRAY[20]) NOT NULL,
    name text NOT NULL,
    limits jsonb,
    reserved bigint DEFAULT 0 NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.group_state (
    subscription integer NOT NULL,
    key bytea NOT NULL,
    version bigint NOT NULL,
    entered bigint NOT NULL,
    removed bigint NOT NULL,
    in_flight bigint NOT NULL,
    dead bigint NOT NULL,
    heads bigint[] NOT NULL,
    cursors bigint[] NOT NULL,
    next_due bigint[] NOT NULL,
    limits jsonb,
    held_until bigint,
    rate_setting jsonb,
    rate_usage bigint[],
    next_permit_at bigint,
    rate_rests_at bigint,
    blocked_by text,
    turn_at bigint,
    ticket bigint,
    idle_at bigint
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.idempotency (
    key uuid NOT NULL,
    fingerprint uuid NOT NULL,
    message_id uuid NOT NULL,
    accepted_at bigint NOT NULL,
    dropped text[],
    held_by xid8,
    later_fingerprints uuid[],
    later_ids uuid[]
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', toast_tuple_target='8160');
ALTER TABLE ONLY weir.idempotency ALTER COLUMN later_fingerprints SET STORAGE EXTERNAL;
ALTER TABLE ONLY weir.idempotency ALTER COLUMN later_ids SET STORAGE EXTERNAL;
CREATE TABLE weir.intake_state (
    subscription integer NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    entered bigint DEFAULT 0 NOT NULL,
    rejected bigint DEFAULT 0 NOT NULL,
    dropped bigint DEFAULT 0 NOT NULL,
    last_entered_at bigint DEFAULT 0 NOT NULL,
    heads bigint[] DEFAULT array_fill((0)::bigint, ARRAY[20]) NOT NULL,
    reserved bigint DEFAULT 0 NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.lease (
    id bigint NOT NULL,
    expires_at bigint NOT NULL,
    subscription integer NOT NULL,
    attempt integer NOT NULL,
    positions int8multirange NOT NULL,
    lease_ms integer DEFAULT 30000 NOT NULL,
    suspicion integer DEFAULT 0 NOT NULL,
    due_at bigint,
    last_error text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
ALTER TABLE ONLY weir.lease REPLICA IDENTITY FULL;
CREATE TABLE weir.message (
    "position" bigint NOT NULL,
    published_at bigint NOT NULL,
    id uuid NOT NULL,
    subscription integer NOT NULL,
    envelope text NOT NULL,
    body bytea NOT NULL,
    serial bigint,
    first_serial bigint,
    ready_at bigint,
    group_key bytea,
    order_key bytea
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', toast_tuple_target='8160', autovacuum_vacuum_cost_limit='2000');
ALTER TABLE ONLY weir.message ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE TABLE weir.migrations (
    id integer NOT NULL,
    "timestamp" bigint NOT NULL,
    name character varying NOT NULL
);
CREATE SEQUENCE weir.migrations_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE weir.migrations_id_seq OWNED BY weir.migrations.id;
CREATE TABLE weir.order_state (
    subscription integer NOT NULL,
    key bytea NOT NULL,
    from_serial bigint NOT NULL,
    idle_at bigint
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.outbox (
    xid xid8 NOT NULL,
    message_type text NOT NULL,
    ticket uuid NOT NULL,
    number integer NOT NULL,
    id uuid NOT NULL,
    lane integer NOT NULL,
    delay_ms bigint,
    key uuid,
    subscriptions integer[] NOT NULL,
    envelope text NOT NULL,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.outbox_state (
    message_type text NOT NULL,
    version bigint NOT NULL,
    admissions bigint NOT NULL,
    xids xid8[] NOT NULL,
    top_xids xid8[] NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.queue_sample (
    at bigint NOT NULL,
    stamp bigint NOT NULL,
    length bigint NOT NULL,
    in_flight bigint NOT NULL,
    dead bigint NOT NULL,
    oldest_published_at bigint,
    accepted bigint NOT NULL,
    rejected bigint NOT NULL,
    dropped bigint NOT NULL,
    delivered bigint NOT NULL,
    acknowledged bigint NOT NULL,
    failed bigint NOT NULL,
    subscription integer NOT NULL,
    replaced bigint DEFAULT 0 NOT NULL,
    aged_out bigint DEFAULT 0 NOT NULL
);
CREATE TABLE weir.rate_limits (
    key text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE weir.route (
    message_type text NOT NULL,
    selector_key bytea NOT NULL,
    value_key bytea NOT NULL,
    client text NOT NULL,
    selector text
);
CREATE TABLE weir.sampler (
    sampled_at bigint NOT NULL,
    tidied_at bigint NOT NULL
);
ALTER TABLE ONLY weir.sampler REPLICA IDENTITY FULL;
CREATE TABLE weir.sender_sample (
    at bigint NOT NULL,
    messages bigint NOT NULL,
    step_ms integer NOT NULL,
    message_type text NOT NULL COLLATE pg_catalog."C",
    sender text NOT NULL COLLATE pg_catalog."C",
    outcome text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE weir.standby_marker
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE weir.subscription (
    id integer NOT NULL,
    client text NOT NULL,
    "messageType" text NOT NULL,
    "onOverflow" text DEFAULT 'reject'::text NOT NULL,
    "maxConcurrency" integer,
    "rateLimit" jsonb,
    "leaseMs" integer DEFAULT 30000 NOT NULL,
    "maxAttempts" integer,
    "retryDelayMs" integer DEFAULT 1000 NOT NULL,
    "maxRetryDelayMs" integer DEFAULT 600000 NOT NULL,
    webhook jsonb,
    paused boolean DEFAULT false NOT NULL,
    "restrictQueueLength" boolean DEFAULT false NOT NULL,
    "maxQueueLength" integer DEFAULT 1000 NOT NULL,
    "orderBy" text,
    "keepLatest" boolean DEFAULT false NOT NULL,
    groups jsonb,
    filter jsonb,
    "maxAgeMs" bigint,
    "retainMs" bigint DEFAULT 0 NOT NULL
);
CREATE SEQUENCE weir.subscription_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE weir.subscription_id_seq OWNED BY weir.subscription.id;
CREATE TABLE weir.ticket (
    id uuid NOT NULL,
    place bigint
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
ALTER TABLE ONLY weir.migrations ALTER COLUMN id SET DEFAULT nextval('weir.migrations_id_seq'::regclass);
ALTER TABLE ONLY weir.subscription ALTER COLUMN id SET DEFAULT nextval('weir.subscription_id_seq'::regclass);
INSERT INTO weir.client VALUES ('shop', '{Заказ}', '{"limit": 1000}', '2027-01-04 17:04:22.481738+00');
INSERT INTO weir.client VALUES ('billing', '{}', NULL, '2027-01-04 17:04:22.512921+00');
INSERT INTO weir.client VALUES ('archive', '{}', NULL, '2027-01-04 17:04:22.536408+00');
INSERT INTO weir.client VALUES ('shipping', '{}', NULL, '2027-01-04 17:04:22.666068+00');
INSERT INTO weir.client_key VALUES ('984fce9e-26c5-45ae-bede-fdabe52be276', 'shop', '9c5a2083a85ee280e7a7ddce0a809ffffcc029a50d6b644aa408048098fc060c', '2027-01-04 17:04:22.503269+00', NULL, 'weir_OHWcX6');
INSERT INTO weir.dead_letter VALUES (1000000000000001, 1799082262575, '01a2e1a8-c023-7000-8c7e-6cb00691b1a5', 1, '{"sender":"admin","contentType":"text/plain"}', '\x64656164', 1799082262618, 2, 'it failed', 1, NULL, NULL, NULL, NULL);
INSERT INTO weir.dead_letter VALUES (1000000000000001, 1799082262693, '01a2e1a8-c0a0-7000-8c08-a6e4efa3f0cc', 3, '{"sender":"admin","contentType":"application/octet-stream","tags":{"order":"a","tenant":"acme"}}', '\x6131', 1799082262716, 1, 'The receiver reported a failure', 1, NULL, NULL, '\x61636d65', '\x343a61636d6561');
INSERT INTO weir.delivery_state VALUES (1, 7, 0, 1, 1, 4, 0, 3, '{0,0,0,0,0,0,0,0,0,3,0,0,0,0,0,0,0,0,0,0}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799082262636}', 1799168662631, 0, 0, 0, 0, 'The receiver reported a failure', 1799082262636, 0, 0, 0, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', false, NULL, NULL, NULL, NULL, false, NULL, false, NULL, 0, 0, 0, NULL, NULL, NULL, 0, 0, '{1799082262631,2000}', NULL, NULL);
INSERT INTO weir.delivery_state VALUES (2, 2, 0, 0, 0, 0, 0, 0, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799168662641}', NULL, 0, 0, 0, 0, NULL, 1799082262643, 0, 0, 0, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', false, NULL, NULL, NULL, NULL, false, NULL, false, NULL, 0, 0, 0, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL);
INSERT INTO weir.delivery_state VALUES (3, 5, 1, 1, 1, 3, 1, 1, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL}', 1799168662697, 0, 0, 1799082262720, 1, 'The receiver reported a failure', 1799082262720, 0, 0, 0, '{0,0,0,0,0,0,0,0,0,1,0,0,0,0,0,0,0,0,0,0}', false, NULL, NULL, NULL, NULL, false, 1799082262720, true, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', 6, 0, 8, 1799082262697, NULL, NULL, 0, 1, NULL, NULL, NULL);
INSERT INTO weir.done VALUES (1799082262720, 1000000000000003, 1799082262693, 3, '01a2e1a8-c0a0-7002-bfbc-6903705408a1', 3, 1, NULL, '{"sender":"admin","contentType":"application/octet-stream","tags":{"order":"c","tenant":"acme"}}', '\x6331');
INSERT INTO weir.due VALUES (1000000000000003, 1799082262636, 1, 10, 1, 7, 59, 0, false, '\x', 'The receiver reported a failure', false);
INSERT INTO weir.due VALUES (2000000000000001, 1799168662641, 2, 10, 0, 7, 59, 0, false, '\x', NULL, false);
INSERT INTO weir.due VALUES (2000000000000001, 1799168662641, 1, 10, 0, 7, 59, 0, false, '\x', NULL, false);
INSERT INTO weir.due VALUES (1000000000000006, 1799082262720, 3, 10, 0, 2, 96, 0, false, '\x61636d65', NULL, false);
INSERT INTO weir.group_intake VALUES (3, '\x', 0, 0, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', '', NULL, 0);
INSERT INTO weir.group_intake VALUES (3, '\x61636d65', 6, 6, '{0,0,0,0,0,0,0,0,0,6,0,0,0,0,0,0,0,0,0,0}', 'acme', NULL, 0);
INSERT INTO weir.group_intake VALUES (3, '\x676c6f626578', 7, 1, '{0,0,0,0,0,0,0,0,0,7,0,0,0,0,0,0,0,0,0,0}', 'globex', '{"paused": true}', 0);
INSERT INTO weir.group_state VALUES (3, '\x', 2, 0, 0, 0, 0, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 2, NULL);
INSERT INTO weir.group_state VALUES (3, '\x676c6f626578', 3, 0, 0, 0, 0, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL}', '{"paused": true}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 3, NULL);
INSERT INTO weir.group_state VALUES (3, '\x61636d65', 8, 6, 1, 1, 1, '{0,0,0,0,0,0,0,0,0,6,0,0,0,0,0,0,0,0,0,0}', '{0,0,0,0,0,0,0,0,0,3,0,0,0,0,0,0,0,0,0,0}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1799082262720}', NULL, NULL, '{"limit": 100, "intervalMs": 86400000}', '{1799168662697,3}', 1799082262697, 1799168662697, NULL, 1799082262697, 6, NULL);
INSERT INTO weir.idempotency VALUES ('9cbcc58c-d702-1bea-cc2c-3abeab360ecd', '59c3fa20-2de2-c1f8-4fcd-9b63c5557c7e', '01a2e1a8-c084-7000-9415-d74c6e58d278', 1799082262661, NULL, NULL, NULL, NULL);
INSERT INTO weir.intake_state VALUES (2, 5, 7, 0, 0, 1799082262661, '{1,0,0,0,0,0,0,0,0,5,0,0,0,0,0,0,0,0,0,1}', 0);
INSERT INTO weir.intake_state VALUES (1, 5, 7, 0, 0, 1799082262661, '{1,0,0,0,0,0,0,0,0,5,0,0,0,0,0,0,0,0,0,1}', 0);
INSERT INTO weir.intake_state VALUES (3, 3, 7, 0, 0, 1799082262726, '{0,0,0,0,0,0,0,0,0,7,0,0,0,0,0,0,0,0,0,0}', 0);
INSERT INTO weir.lease VALUES (63465963488853, 1799168662631, 1, 1, '{[1000000000000002,1000000000000003)}', 86400000, 0, NULL, NULL);
INSERT INTO weir.lease VALUES (81228257118428, 1799168662697, 3, 1, '{[1000000000000002,1000000000000003)}', 86400000, 0, 1799082262693, NULL);
INSERT INTO weir.message VALUES (1000000000000001, 1799082262575, '01a2e1a8-c023-7000-8c7e-6cb00691b1a5', 2, '{"sender":"admin","contentType":"text/plain"}', '\x64656164', 1, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000002, 1799082262628, '01a2e1a8-c063-7000-b57a-25bc43f63dda', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x6c6561736564', 2, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000003, 1799082262628, '01a2e1a8-c063-7001-b88b-3ec0407dbb3f', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x72657472696564', 3, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000002, 1799082262628, '01a2e1a8-c063-7000-b57a-25bc43f63dda', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x6c6561736564', 2, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000003, 1799082262628, '01a2e1a8-c063-7001-b88b-3ec0407dbb3f', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x72657472696564', 3, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (2000000000000001, 1799082262641, '01a2e1a8-c071-7000-ad9d-67282b548ef5', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x64656c61796564', 4, NULL, 1799168662641, NULL, NULL);
INSERT INTO weir.message VALUES (100000000000001, 1799082262641, '01a2e1a8-c071-7001-a624-c68d598154a8', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff', 5, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000004, 1799082262641, '01a2e1a8-c071-7002-8aa8-04794613384c', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x', 6, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (2000000000000001, 1799082262641, '01a2e1a8-c071-7000-ad9d-67282b548ef5', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x64656c61796564', 4, NULL, 1799168662641, NULL, NULL);
INSERT INTO weir.message VALUES (100000000000001, 1799082262641, '01a2e1a8-c071-7001-a624-c68d598154a8', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff', 5, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000004, 1799082262641, '01a2e1a8-c071-7002-8aa8-04794613384c', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x', 6, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000005, 1799082262661, '01a2e1a8-c084-7000-9415-d74c6e58d278', 2, '{"sender":"shop","contentType":"text/plain","tags":{"регион":"\"юг\"\\"}}', '\x6b65796564', 7, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000005, 1799082262661, '01a2e1a8-c084-7000-9415-d74c6e58d278', 1, '{"sender":"shop","contentType":"text/plain","tags":{"регион":"\"юг\"\\"}}', '\x6b65796564', 7, NULL, NULL, NULL, NULL);
INSERT INTO weir.message VALUES (1000000000000002, 1799082262693, '01a2e1a8-c0a0-7001-b59b-5817fb4593a6', 3, '{"sender":"admin","contentType":"application/octet-stream","tags":{"order":"b","tenant":"acme"}}', '\x6231', 2, NULL, NULL, '\x61636d65', '\x343a61636d6562');
INSERT INTO weir.message VALUES (1000000000000004, 1799082262693, '01a2e1a8-c0a0-7003-9cd5-46b7a8590c45', 3, '{"sender":"admin","contentType":"application/octet-stream","tags":{"order":"a","tenant":"acme"}}', '\x6132', 4, NULL, NULL, '\x61636d65', '\x343a61636d6561');
INSERT INTO weir.message VALUES (1000000000000005, 1799082262693, '01a2e1a8-c0a0-7004-84f0-cf545433097d', 3, '{"sender":"admin","contentType":"application/octet-stream","tags":{"order":"b","tenant":"acme"}}', '\x6232', 5, NULL, NULL, '\x61636d65', '\x343a61636d6562');
INSERT INTO weir.message VALUES (1000000000000006, 1799082262693, '01a2e1a8-c0a0-7005-83a5-acf5e3bde7ae', 3, '{"sender":"admin","contentType":"application/octet-stream","tags":{"order":"c","tenant":"acme"}}', '\x6332', 6, NULL, NULL, '\x61636d65', '\x343a61636d6563');
INSERT INTO weir.message VALUES (1000000000000007, 1799082262726, '01a2e1a8-c0c4-7000-a656-0b5d18bac078', 3, '{"sender":"admin","contentType":"application/octet-stream","tags":{"order":"g","tenant":"globex"}}', '\x6731', 7, NULL, NULL, '\x676c6f626578', '\x363a676c6f62657867');
INSERT INTO weir.migrations VALUES (1, 1798848000000, 'BaseSchema1798848000000');
INSERT INTO weir.migrations VALUES (2, 1798848060000, 'QueueLengthLimit1798848060000');
INSERT INTO weir.migrations VALUES (3, 1798848120000, 'Statistics1798848120000');
INSERT INTO weir.migrations VALUES (4, 1798900000000, 'SubscriptionRouting1798900000000');
INSERT INTO weir.migrations VALUES (5, 1798900000001, 'KeyLabels1798900000001');
INSERT INTO weir.migrations VALUES (6, 1798900000002, 'SampledRemovals1798900000002');
INSERT INTO weir.migrations VALUES (7, 1798910000000, 'Replication1798910000000');
INSERT INTO weir.migrations VALUES (8, 1798910000001, 'RetireRoutines1798910000001');
INSERT INTO weir.migrations VALUES (9, 1798920000000, 'OrderAndGroups1798920000000');
INSERT INTO weir.migrations VALUES (10, 1798930000000, 'Outbox1798930000000');
INSERT INTO weir.order_state VALUES (3, '\x343a61636d6561', 1, NULL);
INSERT INTO weir.order_state VALUES (3, '\x343a61636d6563', 3, NULL);
INSERT INTO weir.order_state VALUES (3, '\x343a61636d6562', 2, NULL);
INSERT INTO weir.rate_limits VALUES ('rate:11:weir-sender:shop', '1799082262656 0 0 1 0 1000 1000 1000', 1799082264656);
INSERT INTO weir.route VALUES ('Заказ', '\x', '\x', 'billing', NULL);
INSERT INTO weir.route VALUES ('Заказ', '\x', '\x', 'archive', NULL);
INSERT INTO weir.route VALUES ('Event', '\x7461672e74656e616e74', '\x61636d65', 'shipping', 'tag.tenant');
INSERT INTO weir.route VALUES ('Event', '\x7461672e74656e616e74', '\x676c6f626578', 'shipping', 'tag.tenant');
INSERT INTO weir.sampler VALUES (1799082260000, 1799082260000);
INSERT INTO weir.sender_sample VALUES (1799082260000, 7, 5000, 'Event', 'admin', 'accepted');
INSERT INTO weir.sender_sample VALUES (1799082260000, 6, 5000, 'Заказ', 'admin', 'accepted');
INSERT INTO weir.sender_sample VALUES (1799082260000, 1, 5000, 'Заказ', 'shop', 'accepted');
INSERT INTO weir.sender_sample VALUES (1799082240000, 7, 60000, 'Event', 'admin', 'accepted');
INSERT INTO weir.sender_sample VALUES (1799082240000, 6, 60000, 'Заказ', 'admin', 'accepted');
INSERT INTO weir.sender_sample VALUES (1799082240000, 1, 60000, 'Заказ', 'shop', 'accepted');
INSERT INTO weir.subscription VALUES (1, 'billing', 'Заказ', 'reject', NULL, '{"limit": 100, "algorithm": "token-bucket"}', 86400000, 2, 1000, 600000, NULL, false, true, 7, NULL, false, NULL, NULL, NULL, 0);
INSERT INTO weir.subscription VALUES (2, 'archive', 'Заказ', 'reject', NULL, NULL, 30000, NULL, 1000, 600000, '{"url": "http://127.0.0.1:1/hook", "secret": "whsec_kDRN1RbX3n0MeGFm2mvd1qFDrtSfBwZwCBq1IbU475Q=", "timeoutMs": 5000}', true, false, 1000, NULL, false, NULL, NULL, NULL, 0);
INSERT INTO weir.subscription VALUES (3, 'shipping', 'Event', 'reject', NULL, NULL, 86400000, NULL, 1000, 600000, NULL, false, false, 1000, 'tag.order', false, '{"by": "tag.tenant", "rateLimit": {"limit": 100, "intervalMs": 86400000}}', '{"tag.tenant": ["acme", "globex"]}', NULL, 86400000);
SELECT pg_catalog.setval('weir.commit_order', 1, false);
SELECT pg_catalog.setval('weir.migrations_id_seq', 10, true);
SELECT pg_catalog.setval('weir.standby_marker', 1, false);
SELECT pg_catalog.setval('weir.subscription_id_seq', 3, true);
ALTER TABLE ONLY weir.migrations
    ADD CONSTRAINT "PK_8c82d7f526340ab734260ea46be" PRIMARY KEY (id);
ALTER TABLE ONLY weir.client_key
    ADD CONSTRAINT client_key_hash_key UNIQUE (hash);
ALTER TABLE ONLY weir.client_key
    ADD CONSTRAINT client_key_pkey PRIMARY KEY (id);
ALTER TABLE ONLY weir.client
    ADD CONSTRAINT client_pkey PRIMARY KEY (name);
ALTER TABLE ONLY weir.dead_letter
    ADD CONSTRAINT dead_letter_pkey PRIMARY KEY (subscription, "position");
ALTER TABLE ONLY weir.deleted_subscription
    ADD CONSTRAINT deleted_subscription_pkey PRIMARY KEY (subscription);
ALTER TABLE ONLY weir.delivery_state
    ADD CONSTRAINT delivery_state_pkey PRIMARY KEY (subscription, version);
ALTER TABLE ONLY weir.done
    ADD CONSTRAINT done_pkey PRIMARY KEY (subscription, done_at, "position");
ALTER TABLE ONLY weir.due
    ADD CONSTRAINT due_pkey PRIMARY KEY (subscription, "position");
ALTER TABLE ONLY weir.group_intake
    ADD CONSTRAINT group_intake_pkey PRIMARY KEY (subscription, key, version);
ALTER TABLE ONLY weir.group_state
    ADD CONSTRAINT group_state_pkey PRIMARY KEY (subscription, key, version);
ALTER TABLE ONLY weir.idempotency
    ADD CONSTRAINT idempotency_pkey PRIMARY KEY (key);
ALTER TABLE ONLY weir.intake_state
    ADD CONSTRAINT intake_state_pkey PRIMARY KEY (subscription, version);
ALTER TABLE ONLY weir.message
    ADD CONSTRAINT message_pkey PRIMARY KEY (subscription, "position");
ALTER TABLE ONLY weir.order_state
    ADD CONSTRAINT order_state_pkey PRIMARY KEY (subscription, key, from_serial);
ALTER TABLE ONLY weir.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (xid, message_type, ticket, number);
ALTER TABLE ONLY weir.outbox_state
    ADD CONSTRAINT outbox_state_pkey PRIMARY KEY (message_type, version);
ALTER TABLE ONLY weir.queue_sample
    ADD CONSTRAINT queue_sample_pkey PRIMARY KEY (subscription, at);
ALTER TABLE ONLY weir.rate_limits
    ADD CONSTRAINT rate_limits_pkey PRIMARY KEY (key);
ALTER TABLE ONLY weir.route
    ADD CONSTRAINT route_pkey PRIMARY KEY (message_type, selector_key, value_key, client);
ALTER TABLE ONLY weir.sender_sample
    ADD CONSTRAINT sender_sample_pkey PRIMARY KEY (step_ms, at, message_type, sender, outcome);
ALTER TABLE ONLY weir.subscription
    ADD CONSTRAINT subscription_name_key UNIQUE ("messageType", client);
ALTER TABLE ONLY weir.subscription
    ADD CONSTRAINT subscription_pkey PRIMARY KEY (id);
ALTER TABLE ONLY weir.ticket
    ADD CONSTRAINT ticket_pkey PRIMARY KEY (id);
CREATE INDEX client_key_client_idx ON weir.client_key USING btree (client);
CREATE INDEX dead_letter_id_idx ON weir.dead_letter USING btree (id);
CREATE INDEX dead_letter_order_idx ON weir.dead_letter USING btree (subscription, order_key, serial) WHERE (order_key IS NOT NULL);
CREATE INDEX done_id_idx ON weir.done USING btree (id);
CREATE INDEX done_order_idx ON weir.done USING btree (subscription, published_at, serial) WHERE (published_at IS NOT NULL);
CREATE INDEX due_time_idx ON weir.due USING btree (subscription, group_key, lane, due_at, "position") WHERE (due_at IS NOT NULL);
CREATE INDEX group_intake_arrival_idx ON weir.group_intake USING btree (subscription, ((version + 0))) WHERE (version > 0);
CREATE INDEX group_state_idle_idx ON weir.group_state USING btree (subscription, idle_at) WHERE (idle_at IS NOT NULL);
CREATE INDEX group_state_turn_idx ON weir.group_state USING btree (subscription, turn_at, ticket) WHERE (turn_at IS NOT NULL);
CREATE INDEX idempotency_age_idx ON weir.idempotency USING btree (accepted_at);
CREATE INDEX lease_expiry_idx ON weir.lease USING btree (subscription, expires_at);
CREATE INDEX lease_id_idx ON weir.lease USING btree (id);
CREATE INDEX message_age_idx ON weir.message USING btree (subscription, ready_at, "position") WHERE (ready_at IS NOT NULL);
CREATE INDEX message_group_idx ON weir.message USING btree (subscription, group_key, (("position" + 0))) WHERE (group_key IS NOT NULL);
CREATE INDEX message_id_idx ON weir.message USING btree (id);
CREATE INDEX message_order_idx ON weir.message USING btree (subscription, order_key, serial) WHERE (order_key IS NOT NULL);
CREATE INDEX order_state_idle_idx ON weir.order_state USING btree (subscription, idle_at) WHERE (idle_at IS NOT NULL);
ALTER TABLE ONLY weir.client_key
    ADD CONSTRAINT client_key_client_fkey FOREIGN KEY (client) REFERENCES weir.client(name) ON DELETE CASCADE;
ALTER TABLE ONLY weir.subscription
    ADD CONSTRAINT subscription_client_fkey FOREIGN KEY (client) REFERENCES weir.client(name);
