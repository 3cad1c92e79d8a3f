-- The outbox. A row commits with the change that it tells of.
CREATE TABLE event (
    id         identifier PRIMARY KEY,
    type       identifier NOT NULL,
    created_at timestamptz NOT NULL,
    payment_id identifier NOT NULL,
    data       jsonb NOT NULL,
    -- Its place in the feed, given after it commits: ids and transaction numbers commit out of order.
    position   bigint UNIQUE
);
CREATE INDEX event_by_payment ON event (payment_id);
