-- The outbox. A row commits with the change that it tells of.
CREATE TABLE event (
    -- The order of writing. A payment's events are written under its lock, so this keeps them in order.
    serial     bigint GENERATED ALWAYS AS IDENTITY,
    -- Its place in the feed, given after it commits: ids and transaction numbers commit out of order.
    position   bigint,
    created_at timestamptz NOT NULL,
    id         identifier PRIMARY KEY,
    type       identifier NOT NULL,
    payment_id identifier NOT NULL,
    data       jsonb NOT NULL
-- Each placed event leaves a dead entry in event_unplaced, which every search for new events walks until a vacuum.
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 200000);
CREATE UNIQUE INDEX event_by_position ON event (position) WHERE position IS NOT NULL;
CREATE INDEX event_unplaced ON event (serial) WHERE position IS NULL;
CREATE INDEX event_by_payment ON event (payment_id);

-- One row. The feed holds every position after pruned_through, up to last_position, with no gap.
CREATE TABLE event_feed (
    last_position  bigint NOT NULL,
    pruned_through bigint NOT NULL
);
INSERT INTO event_feed VALUES (0, 0);

-- A receiver of events.
CREATE TABLE endpoint (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    url               text NOT NULL,
    -- What pages, alerts and the audit log show: a query string often carries a token.
    label             text NOT NULL GENERATED ALWAYS AS (split_part(url, '?', 1)) STORED,
    secret            text NOT NULL,
    created_at        timestamptz NOT NULL,
    -- Each event up to this position has been accepted, or has a row in `delivery`.
    relayed_through   bigint NOT NULL,
    -- Nothing is sent before this: a worker holds the endpoint, or it has asked for a rest.
    free_at           timestamptz NOT NULL,
    disabled_at       timestamptz,
    last_delivered_at timestamptz,
    last_error        text
);

-- An event that an endpoint has yet to accept. One that it accepts at once never gets a row.
CREATE TABLE delivery (
    endpoint_id     bigint NOT NULL REFERENCES endpoint ON DELETE CASCADE,
    event_id        identifier NOT NULL REFERENCES event,
    attempts        int NOT NULL,
    queued_at       timestamptz NOT NULL,
    next_attempt_at timestamptz,
    dead_at         timestamptz,
    last_error      text,
    PRIMARY KEY (event_id, endpoint_id),
    CONSTRAINT delivery_waits_or_is_dead CHECK ((next_attempt_at IS NULL) <> (dead_at IS NULL))
);
CREATE INDEX delivery_due ON delivery (endpoint_id, next_attempt_at) WHERE dead_at IS NULL;
CREATE INDEX delivery_waiting ON delivery (endpoint_id, queued_at) WHERE dead_at IS NULL;
CREATE INDEX delivery_dead ON delivery (event_id, endpoint_id) WHERE dead_at IS NOT NULL;
