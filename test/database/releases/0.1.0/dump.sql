-- What release 0.1.0 stored for storeEverything(), from pg_dump, less the functions. Never edit it.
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
    "createdAt" timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE weir.dead_letter (
    "position" bigint NOT NULL,
    published_at bigint NOT NULL,
    id uuid NOT NULL,
    subscription integer NOT NULL,
    envelope text NOT NULL,
    body bytea NOT NULL,
    died_at bigint NOT NULL,
    attempts integer NOT NULL,
    reason text NOT NULL
);
ALTER TABLE ONLY weir.dead_letter ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE TABLE weir.deleted_subscription (
    subscription integer NOT NULL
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
    rate_usage jsonb,
    rate_through bigint DEFAULT 0 NOT NULL,
    rate_takes jsonb DEFAULT '[]'::jsonb NOT NULL,
    last_error text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.due (
    "position" bigint NOT NULL,
    due_at bigint NOT NULL,
    subscription integer NOT NULL,
    lane integer NOT NULL,
    attempts integer NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000');
CREATE TABLE weir.idempotency (
    key uuid NOT NULL,
    fingerprint uuid NOT NULL,
    message_id uuid NOT NULL,
    accepted_at bigint NOT NULL,
    dropped text[]
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000');
CREATE TABLE weir.intake_state (
    subscription integer NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    entered bigint DEFAULT 0 NOT NULL,
    rejected bigint DEFAULT 0 NOT NULL,
    dropped bigint DEFAULT 0 NOT NULL,
    last_entered_at bigint DEFAULT 0 NOT NULL,
    heads bigint[] DEFAULT array_fill((0)::bigint, ARRAY[20]) NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.lease (
    id bigint NOT NULL,
    expires_at bigint NOT NULL,
    subscription integer NOT NULL,
    attempt integer NOT NULL,
    positions int8multirange NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');
CREATE TABLE weir.message (
    "position" bigint NOT NULL,
    published_at bigint NOT NULL,
    id uuid NOT NULL,
    subscription integer NOT NULL,
    envelope text NOT NULL,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_threshold='10000', toast_tuple_target='8160');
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
    subscription integer NOT NULL
);
CREATE TABLE weir.rate_limits (
    key text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE weir.sampler (
    sampled_at bigint NOT NULL,
    tidied_at bigint NOT NULL
);
CREATE TABLE weir.sender_sample (
    at bigint NOT NULL,
    messages bigint NOT NULL,
    step_ms integer NOT NULL,
    message_type text NOT NULL COLLATE pg_catalog."C",
    sender text NOT NULL COLLATE pg_catalog."C",
    outcome text NOT NULL COLLATE pg_catalog."C"
);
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
    "maxQueueLength" integer DEFAULT 1000 NOT NULL
);
CREATE SEQUENCE weir.subscription_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE weir.subscription_id_seq OWNED BY weir.subscription.id;
ALTER TABLE ONLY weir.migrations ALTER COLUMN id SET DEFAULT nextval('weir.migrations_id_seq'::regclass);
ALTER TABLE ONLY weir.subscription ALTER COLUMN id SET DEFAULT nextval('weir.subscription_id_seq'::regclass);
INSERT INTO weir.client (name, "canSend", "rateLimit", "createdAt") VALUES ('shop', '{Заказ}', '{"limit": 1000}', '2027-01-02 08:52:03.156932+00');
INSERT INTO weir.client (name, "canSend", "rateLimit", "createdAt") VALUES ('billing', '{}', NULL, '2027-01-02 08:52:03.206148+00');
INSERT INTO weir.client (name, "canSend", "rateLimit", "createdAt") VALUES ('archive', '{}', NULL, '2027-01-02 08:52:03.234966+00');
INSERT INTO weir.client_key (id, client, hash, "createdAt") VALUES ('e94a8f12-68a0-4606-b4e6-cffbe568ac12', 'shop', '9ae0b20dedcda19c500d5938a1c564ea54f86b99225ca95ec1112261d04881b1', '2027-01-02 08:52:03.190924+00');
INSERT INTO weir.dead_letter ("position", published_at, id, subscription, envelope, body, died_at, attempts, reason) VALUES (1000000000000001, 1798879923259, 'e541543b-0cec-40d7-b736-37f0fa02ef72', 1, '{"sender":"admin","contentType":"text/plain"}', '\x64656164', 1798879923299, 2, 'it failed');
INSERT INTO weir.delivery_state (subscription, version, removed, in_flight, dead, delivered, acknowledged, failed, cursors, next_due, next_expiry, suspended_until, endpoint_failures, drain_since, drain_count, rate_usage, rate_through, rate_takes, last_error) VALUES (1, 6, 0, 1, 1, 4, 0, 3, '{0,0,0,0,0,0,0,0,0,3,0,0,0,0,0,0,0,0,0,0}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798879923316}', 1798966323312, 0, 0, 0, 0, '{"at": 1798879923293, "owed": 1000, "count": 2, "policy": {"burst": 100, "limit": 100, "algorithm": "token-bucket", "intervalMs": 1000}, "startedAt": 1798879923280}', 2, '[{"at": 1798879923312, "all": false, "count": 2, "setting": {"limit": 100, "algorithm": "token-bucket"}, "through": 4, "waitedMs": 0}]', 'The receiver reported a failure');
INSERT INTO weir.delivery_state (subscription, version, removed, in_flight, dead, delivered, acknowledged, failed, cursors, next_due, next_expiry, suspended_until, endpoint_failures, drain_since, drain_count, rate_usage, rate_through, rate_takes, last_error) VALUES (2, 1, 0, 0, 0, 0, 0, 0, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798966323321}', NULL, 0, 0, 0, 0, NULL, 0, '[]', NULL);
INSERT INTO weir.due ("position", due_at, subscription, lane, attempts) VALUES (1000000000000003, 1798879923316, 1, 10, 1);
INSERT INTO weir.due ("position", due_at, subscription, lane, attempts) VALUES (2000000000000001, 1798966323321, 2, 10, 0);
INSERT INTO weir.due ("position", due_at, subscription, lane, attempts) VALUES (2000000000000001, 1798966323321, 1, 10, 0);
INSERT INTO weir.idempotency (key, fingerprint, message_id, accepted_at, dropped) VALUES ('9cbcc58c-d702-1bea-cc2c-3abeab360ecd', '59c3fa20-2de2-c1f8-4fcd-9b63c5557c7e', 'a1101490-4a22-4a86-b325-3866ff01a9f3', 1798879923347, NULL);
INSERT INTO weir.intake_state (subscription, version, entered, rejected, dropped, last_entered_at, heads) VALUES (2, 4, 7, 0, 0, 1798879923347, '{1,0,0,0,0,0,0,0,0,5,0,0,0,0,0,0,0,0,0,1}');
INSERT INTO weir.intake_state (subscription, version, entered, rejected, dropped, last_entered_at, heads) VALUES (1, 5, 7, 0, 0, 1798879923347, '{1,0,0,0,0,0,0,0,0,5,0,0,0,0,0,0,0,0,0,1}');
INSERT INTO weir.lease (id, expires_at, subscription, attempt, positions) VALUES (59378517852502, 1798966323312, 1, 1, '{[1000000000000002,1000000000000003)}');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000001, 1798879923259, 'e541543b-0cec-40d7-b736-37f0fa02ef72', 2, '{"sender":"admin","contentType":"text/plain"}', '\x64656164');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000002, 1798879923303, 'c1ffc646-ed11-4fbb-b2a5-18fab35b376d', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x6c6561736564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000003, 1798879923303, '1aea7393-0871-4c43-877d-81bd37c1cc9b', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x72657472696564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000002, 1798879923303, 'c1ffc646-ed11-4fbb-b2a5-18fab35b376d', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x6c6561736564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000003, 1798879923303, '1aea7393-0871-4c43-877d-81bd37c1cc9b', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x72657472696564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (2000000000000001, 1798879923321, 'd6716fcd-295b-4dd2-ac3a-fceb7f99c7e3', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x64656c61796564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (100000000000001, 1798879923321, '63a1c054-37a3-452e-8f95-7b092fcf4d20', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000004, 1798879923321, '4d7a3617-ef00-4001-86e5-f510f2d849c7', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (2000000000000001, 1798879923321, 'd6716fcd-295b-4dd2-ac3a-fceb7f99c7e3', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x64656c61796564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (100000000000001, 1798879923321, '63a1c054-37a3-452e-8f95-7b092fcf4d20', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000004, 1798879923321, '4d7a3617-ef00-4001-86e5-f510f2d849c7', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000005, 1798879923347, 'a1101490-4a22-4a86-b325-3866ff01a9f3', 2, '{"sender":"shop","contentType":"text/plain","tags":{"регион":"\"юг\"\\"}}', '\x6b65796564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000005, 1798879923347, 'a1101490-4a22-4a86-b325-3866ff01a9f3', 1, '{"sender":"shop","contentType":"text/plain","tags":{"регион":"\"юг\"\\"}}', '\x6b65796564');
INSERT INTO weir.migrations (id, "timestamp", name) VALUES (1, 1798848000000, 'BaseSchema1798848000000');
INSERT INTO weir.migrations (id, "timestamp", name) VALUES (2, 1798848060000, 'QueueLengthLimit1798848060000');
INSERT INTO weir.migrations (id, "timestamp", name) VALUES (3, 1798848120000, 'Statistics1798848120000');
INSERT INTO weir.rate_limits (key, state, expires_at) VALUES ('rate:11:weir-sender:shop', '1798879923344 0 0 1 0 1000 1000 1000', 1798879925344);
INSERT INTO weir.sampler (sampled_at, tidied_at) VALUES (1798879920000, 1798879920000);
INSERT INTO weir.sender_sample (at, messages, step_ms, message_type, sender, outcome) VALUES (1798879920000, 6, 5000, 'Заказ', 'admin', 'accepted');
INSERT INTO weir.sender_sample (at, messages, step_ms, message_type, sender, outcome) VALUES (1798879920000, 1, 5000, 'Заказ', 'shop', 'accepted');
INSERT INTO weir.sender_sample (at, messages, step_ms, message_type, sender, outcome) VALUES (1798879920000, 6, 60000, 'Заказ', 'admin', 'accepted');
INSERT INTO weir.sender_sample (at, messages, step_ms, message_type, sender, outcome) VALUES (1798879920000, 1, 60000, 'Заказ', 'shop', 'accepted');
INSERT INTO weir.subscription (id, client, "messageType", "onOverflow", "maxConcurrency", "rateLimit", "leaseMs", "maxAttempts", "retryDelayMs", "maxRetryDelayMs", webhook, paused, "restrictQueueLength", "maxQueueLength") VALUES (1, 'billing', 'Заказ', 'reject', NULL, '{"limit": 100, "algorithm": "token-bucket"}', 86400000, 2, 1000, 600000, NULL, false, true, 7);
INSERT INTO weir.subscription (id, client, "messageType", "onOverflow", "maxConcurrency", "rateLimit", "leaseMs", "maxAttempts", "retryDelayMs", "maxRetryDelayMs", webhook, paused, "restrictQueueLength", "maxQueueLength") VALUES (2, 'archive', 'Заказ', 'reject', NULL, NULL, 30000, NULL, 1000, 600000, '{"url": "http://127.0.0.1:1/hook", "secret": "whsec_+HzOnX9ecbbpmYRngjKsxY2Cdc2uYBXNl+XPGTEDVYU=", "timeoutMs": 5000}', true, false, 1000);
SELECT pg_catalog.setval('weir.migrations_id_seq', 3, true);
SELECT pg_catalog.setval('weir.subscription_id_seq', 2, true);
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
ALTER TABLE ONLY weir.due
    ADD CONSTRAINT due_pkey PRIMARY KEY (subscription, "position");
ALTER TABLE ONLY weir.idempotency
    ADD CONSTRAINT idempotency_pkey PRIMARY KEY (key);
ALTER TABLE ONLY weir.intake_state
    ADD CONSTRAINT intake_state_pkey PRIMARY KEY (subscription, version);
ALTER TABLE ONLY weir.message
    ADD CONSTRAINT message_pkey PRIMARY KEY (subscription, "position");
ALTER TABLE ONLY weir.queue_sample
    ADD CONSTRAINT queue_sample_pkey PRIMARY KEY (subscription, at);
ALTER TABLE ONLY weir.rate_limits
    ADD CONSTRAINT rate_limits_pkey PRIMARY KEY (key);
ALTER TABLE ONLY weir.sender_sample
    ADD CONSTRAINT sender_sample_pkey PRIMARY KEY (step_ms, at, message_type, sender, outcome);
ALTER TABLE ONLY weir.subscription
    ADD CONSTRAINT subscription_name_key UNIQUE ("messageType", client);
ALTER TABLE ONLY weir.subscription
    ADD CONSTRAINT subscription_pkey PRIMARY KEY (id);
CREATE INDEX client_key_client_idx ON weir.client_key USING btree (client);
CREATE INDEX due_time_idx ON weir.due USING btree (subscription, lane, due_at, "position") WHERE (due_at IS NOT NULL);
CREATE INDEX idempotency_age_idx ON weir.idempotency USING btree (accepted_at);
CREATE INDEX lease_expiry_idx ON weir.lease USING btree (subscription, expires_at);
CREATE INDEX lease_id_idx ON weir.lease USING btree (id);
ALTER TABLE ONLY weir.client_key
    ADD CONSTRAINT client_key_client_fkey FOREIGN KEY (client) REFERENCES weir.client(name) ON DELETE CASCADE;
ALTER TABLE ONLY weir.subscription
    ADD CONSTRAINT subscription_client_fkey FOREIGN KEY (client) REFERENCES weir.client(name);
