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
INSERT INTO weir.client (name, "canSend", "rateLimit", "createdAt") VALUES ('shop', '{Заказ}', '{"limit": 1000}', '2027-01-02 08:06:12.227084+00');
INSERT INTO weir.client (name, "canSend", "rateLimit", "createdAt") VALUES ('billing', '{}', NULL, '2027-01-02 08:06:12.27996+00');
INSERT INTO weir.client (name, "canSend", "rateLimit", "createdAt") VALUES ('archive', '{}', NULL, '2027-01-02 08:06:12.316072+00');
INSERT INTO weir.client_key (id, client, hash, "createdAt") VALUES ('8598a816-52e9-4100-b8c8-fd3176eb2ebc', 'shop', '61f3d1bbec6f3858578b7fe824690802aa9b183e373cf8ed80188079a7336bf3', '2027-01-02 08:06:12.263027+00');
INSERT INTO weir.dead_letter ("position", published_at, id, subscription, envelope, body, died_at, attempts, reason) VALUES (1000000000000001, 1798877172328, '558c959a-d95b-4a82-adeb-3958d0cc2dc6', 1, '{"sender":"admin","contentType":"text/plain"}', '\x64656164', 1798877172363, 2, 'it failed');
INSERT INTO weir.delivery_state (subscription, version, removed, in_flight, dead, delivered, acknowledged, failed, cursors, next_due, next_expiry, suspended_until, endpoint_failures, drain_since, drain_count, rate_usage, rate_through, rate_takes, last_error) VALUES (1, 6, 0, 1, 1, 4, 0, 3, '{0,0,0,0,0,0,0,0,0,3,0,0,0,0,0,0,0,0,0,0}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798877172378}', 1798963572372, 0, 0, 0, 0, '{"at": 1798877172360, "owed": 1000, "count": 2, "policy": {"burst": 100, "limit": 100, "algorithm": "token-bucket", "intervalMs": 1000}, "startedAt": 1798877172343}', 2, '[{"at": 1798877172372, "all": false, "count": 2, "through": 4, "waitedMs": 0}]', 'The receiver reported a failure');
INSERT INTO weir.delivery_state (subscription, version, removed, in_flight, dead, delivered, acknowledged, failed, cursors, next_due, next_expiry, suspended_until, endpoint_failures, drain_since, drain_count, rate_usage, rate_through, rate_takes, last_error) VALUES (2, 1, 0, 0, 0, 0, 0, 0, '{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1}', '{NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1798963572383}', NULL, 0, 0, 0, 0, NULL, 0, '[]', NULL);
INSERT INTO weir.due ("position", due_at, subscription, lane, attempts) VALUES (1000000000000003, 1798877172378, 1, 10, 1);
INSERT INTO weir.due ("position", due_at, subscription, lane, attempts) VALUES (2000000000000001, 1798963572383, 2, 10, 0);
INSERT INTO weir.due ("position", due_at, subscription, lane, attempts) VALUES (2000000000000001, 1798963572383, 1, 10, 0);
INSERT INTO weir.idempotency (key, fingerprint, message_id, accepted_at, dropped) VALUES ('9cbcc58c-d702-1bea-cc2c-3abeab360ecd', '59c3fa20-2de2-c1f8-4fcd-9b63c5557c7e', '8c679c25-8442-4398-bda5-bbd422c837cf', 1798877172389, NULL);
INSERT INTO weir.intake_state (subscription, version, entered, rejected, dropped, last_entered_at, heads) VALUES (2, 4, 7, 0, 0, 1798877172389, '{1,0,0,0,0,0,0,0,0,5,0,0,0,0,0,0,0,0,0,1}');
INSERT INTO weir.intake_state (subscription, version, entered, rejected, dropped, last_entered_at, heads) VALUES (1, 4, 7, 0, 0, 1798877172389, '{1,0,0,0,0,0,0,0,0,5,0,0,0,0,0,0,0,0,0,1}');
INSERT INTO weir.lease (id, expires_at, subscription, attempt, positions) VALUES (36760949832838, 1798963572372, 1, 1, '{[1000000000000002,1000000000000003)}');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000001, 1798877172328, '558c959a-d95b-4a82-adeb-3958d0cc2dc6', 2, '{"sender":"admin","contentType":"text/plain"}', '\x64656164');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000002, 1798877172367, 'd6fd2b61-c416-4d45-a26a-ef2b6b86c57d', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x6c6561736564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000003, 1798877172367, 'd2474683-0f4c-4446-a684-1dacdf64c6cb', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x72657472696564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000002, 1798877172367, 'd6fd2b61-c416-4d45-a26a-ef2b6b86c57d', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x6c6561736564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000003, 1798877172367, 'd2474683-0f4c-4446-a684-1dacdf64c6cb', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x72657472696564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (2000000000000001, 1798877172383, '0bfd9e9e-a0e4-43cd-ab8a-1f4b9338e00e', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x64656c61796564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (100000000000001, 1798877172383, '0306d300-d67e-479c-b3f0-b54580fef05c', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000004, 1798877172383, 'bef0be7d-33e9-4864-9ce6-7a973802b9de', 2, '{"sender":"admin","contentType":"application/octet-stream"}', '\x');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (2000000000000001, 1798877172383, '0bfd9e9e-a0e4-43cd-ab8a-1f4b9338e00e', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x64656c61796564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (100000000000001, 1798877172383, '0306d300-d67e-479c-b3f0-b54580fef05c', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f606162636465666768696a6b6c6d6e6f707172737475767778797a7b7c7d7e7f808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9fa0a1a2a3a4a5a6a7a8a9aaabacadaeafb0b1b2b3b4b5b6b7b8b9babbbcbdbebfc0c1c2c3c4c5c6c7c8c9cacbcccdcecfd0d1d2d3d4d5d6d7d8d9dadbdcdddedfe0e1e2e3e4e5e6e7e8e9eaebecedeeeff0f1f2f3f4f5f6f7f8f9fafbfcfdfeff');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000004, 1798877172383, 'bef0be7d-33e9-4864-9ce6-7a973802b9de', 1, '{"sender":"admin","contentType":"application/octet-stream"}', '\x');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000005, 1798877172389, '8c679c25-8442-4398-bda5-bbd422c837cf', 2, '{"sender":"shop","contentType":"text/plain","tags":{"регион":"\"юг\"\\"}}', '\x6b65796564');
INSERT INTO weir.message ("position", published_at, id, subscription, envelope, body) VALUES (1000000000000005, 1798877172389, '8c679c25-8442-4398-bda5-bbd422c837cf', 1, '{"sender":"shop","contentType":"text/plain","tags":{"регион":"\"юг\"\\"}}', '\x6b65796564');
INSERT INTO weir.migrations (id, "timestamp", name) VALUES (1, 1798848000000, 'BaseSchema1798848000000');
INSERT INTO weir.migrations (id, "timestamp", name) VALUES (2, 1798848060000, 'QueueLengthLimit1798848060000');
INSERT INTO weir.subscription (id, client, "messageType", "onOverflow", "maxConcurrency", "rateLimit", "leaseMs", "maxAttempts", "retryDelayMs", "maxRetryDelayMs", webhook, paused, "restrictQueueLength", "maxQueueLength") VALUES (1, 'billing', 'Заказ', 'reject', NULL, '{"limit": 100, "algorithm": "token-bucket"}', 86400000, 2, 1000, 600000, NULL, false, true, 7);
INSERT INTO weir.subscription (id, client, "messageType", "onOverflow", "maxConcurrency", "rateLimit", "leaseMs", "maxAttempts", "retryDelayMs", "maxRetryDelayMs", webhook, paused, "restrictQueueLength", "maxQueueLength") VALUES (2, 'archive', 'Заказ', 'reject', 10, NULL, 30000, NULL, 1000, 600000, '{"url": "http://127.0.0.1:1/hook", "secret": "whsec_PoTiIQShW8DVs5EX4Qf6MFvi0Sw3M235CCx+8vKPRT8=", "timeoutMs": 5000}', true, false, 1000);
SELECT pg_catalog.setval('weir.migrations_id_seq', 2, true);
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
